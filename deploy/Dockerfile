# From the repository's root: docker build --file deploy/Dockerfile --tag runwire .

FROM node:20-bookworm-slim AS node

FROM python:3.11-slim-bookworm AS build
# Building the wheel builds the console, which takes npm.
COPY --from=node /usr/local /opt/node
ENV PATH=$PATH:/opt/node/bin
# Add a provider's extra for its models, as in --build-arg EXTRAS=redis,anthropic
ARG EXTRAS=redis
WORKDIR /src
COPY . .
# A wheel goes without a console that fails to build, but the image should not.
RUN python -m venv /opt/runwire \
    && /opt/runwire/bin/pip install --no-cache-dir --constraint requirements.lock ".[${EXTRAS}]" \
    && test -f /opt/runwire/lib/python3.11/site-packages/runwire/api/dist/index.html

FROM python:3.11-slim-bookworm
COPY --from=build /opt/runwire /opt/runwire
ENV PATH=/opt/runwire/bin:$PATH RUNWIRE_LOG_FORMAT=json
RUN useradd --uid 10001 --create-home runwire
USER 10001
# A langgraph.json here is served. With none, the demo agents are.
WORKDIR /app
EXPOSE 8000
HEALTHCHECK --interval=5s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["runwire"]
CMD ["serve", "--host", "0.0.0.0"]
