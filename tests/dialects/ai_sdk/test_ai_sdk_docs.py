"""The docs' example is the page that the browser test drives."""

import re

from tests.support import docs
from tests.support.server import ROOT


def test_the_example_has_only_lines_of_the_tested_page():
    [example] = re.findall(r"^```tsx\n(.*?)^```$", docs.read("ai-sdk.md"), re.MULTILINE | re.DOTALL)
    page = (ROOT / "web/frontends/src/pages/ai-sdk.tsx").read_text().splitlines()

    assert {line.strip() for line in example.splitlines()} <= {line.strip() for line in page}
