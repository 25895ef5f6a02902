"""Each test fails if markdown-it stops calling one of the internal methods that dialect.py overrides."""

import pytest

from chat_scopes.rendering import render
from chat_scopes.rendering.parsers import Dialect
from chat_scopes.rendering.steps import Budget, OverBudget


@pytest.mark.parametrize(
    ("source", "html"),
    [
        ("这是**「重要」**です", "这是<strong>「重要」</strong>です"),
        ("**注意：**这是", "<strong>注意：</strong>这是"),
        ("**结论。**OK", "<strong>结论。</strong>OK"),
        ('他说*"好"*了', '他说<em>"好"</em>了'),
        ("~~删除。~~好", "<s>删除。</s>好"),
        ("**한국어(KR)**를", "<strong>한국어(KR)</strong>를"),
    ],
)
def test_emphasis_beside_cjk(renderer, source, html):
    assert render(source).strip() == f"<p>{html}</p>"


@pytest.mark.parametrize("source", ["[" * 200, "*" * 200], ids=["skipToken", "scanDelims"])
def test_work_that_no_rule_sees_is_counted(source):
    with pytest.raises(OverBudget):
        Dialect().parseInline(source, {"budget": Budget(100)})
