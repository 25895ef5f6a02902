from chat_scopes.rendering.cache import MAX_ENTRIES, HtmlCache


def test_it_keeps_what_is_used_and_forgets_the_rest():
    cache = HtmlCache(10_000)
    cache.put("used", None, "kept")
    for n in range(100):
        cache.put(str(n), None, "x" * 500)
        assert cache.get("used", None) == "kept"
    assert (cache.get("0", None), cache.get("99", None)) == (None, "x" * 500)


def test_both_the_source_and_the_html_count_towards_the_bound():
    cache, huge = HtmlCache(10_000), "x" * 10_000
    cache.put("small", None, "")
    cache.put("a", None, huge)
    cache.put(huge, None, "a")
    assert [cache.get(source, None) for source in ("small", "a", huge)] == ["", None, None]


def test_many_short_texts_are_bounded_by_their_number():
    cache, sources = HtmlCache(4_000_000), [str(n) for n in range(2 * MAX_ENTRIES)]
    for source in sources:
        cache.put(source, None, "x")
    assert [source for source in sources if cache.get(source, None)] == sources[MAX_ENTRIES:]
