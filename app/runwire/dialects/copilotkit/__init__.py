"""CopilotKit's runtime routes.

The client reaches the same operations by paths (`paths`) or through one endpoint (`envelope`).
"""

from fastapi import APIRouter

from runwire.dialects.copilotkit import envelope, paths

router = APIRouter(tags=["copilotkit"])
router.include_router(paths.router, prefix="/copilotkit")
router.include_router(envelope.router, prefix="/copilotkit")
