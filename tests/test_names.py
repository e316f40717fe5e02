"""A search for a class finds one thing."""

import re
from collections import Counter
from pathlib import Path

import vialscope


def test_no_class_name_is_used_twice():
    sources = (path.read_text(encoding="utf-8") for path in Path(vialscope.__file__).parent.rglob("*.py"))
    uses = Counter(name for source in sources for name in re.findall(r"(?m)^class ([A-Z]\w*)", source))
    assert uses["Task"] == 1
    assert [name for name, count in uses.items() if count > 1] == []
