"""What people do most, in Firefox."""

from selenium.webdriver import Keys

from tests.browser.test_markdown import EVERYTHING
from tests.support.script import Call
from tests.support.waiting import eventually


def test_an_answer_streams_and_a_reload_picks_it_up(chat, browser, provider):
    first, second = provider.gate(), provider.gate()
    chat.say(provider.script("It is **bold** so far", first, ", and goes on", second, " to the end."))
    chat.find(".prose strong", "bold")
    assert chat.field.get_property("value") == ""
    chat.until(lambda: "/conversations/" in browser.current_url)

    browser.refresh()
    chat.shows("It is bold so far")
    first.open()
    chat.shows("It is bold so far, and goes on")
    second.open()
    chat.wait_for("complete")
    chat.shows("It is bold so far, and goes on to the end.")


def test_stop_keeps_the_partial_answer(chat, provider):
    gate = provider.gate()
    chat.say(provider.script("Half", gate, " and more"))
    chat.shows("Half")
    chat.click("Stop")
    chat.wait_for("stopped")
    chat.shows("Half")
    eventually(lambda: gate.hang_ups)


def test_a_tool_runs_once_it_is_approved(chat, provider, alice):
    chat.say(provider.script(Call("publish", text="News")))
    chat.wait_for("awaiting_approval")
    assert alice.entries() == []
    chat.click("Approve")
    chat.shows("done")
    assert alice.entries() == ["News"]


def test_markdown_and_math_are_drawn_and_fit_a_narrow_window(chat, browser, provider):
    browser.set_window_size(500, 800)
    chat.say(provider.script(EVERYTHING + "\n```python\nprint(1)\n```\n"))
    chat.wait_for("complete")
    chat.find(".prose pre code", "print(1)")
    assert len(chat.all(".prose table")) == 2
    above, below = (part.rect for part in chat.all(".prose mfrac > *")[:2])
    assert above["y"] + above["height"] <= below["y"]
    assert chat.find("menclose").value_of_css_property("border-top-width") == "0px"  # Or \boxed has two boxes.
    size = chat.find('[aria-label="Messages"]').get_property
    assert size("scrollWidth") == size("clientWidth")
    chat.until(lambda: size("scrollHeight") - size("clientHeight") - size("scrollTop") < 2, "not scrolled to the end")


def test_the_composer_grows_with_a_draft_which_outlives_a_reload(chat, browser):
    chat.say("Hello")
    chat.wait_for("complete")
    one_line = chat.field.rect["height"]
    chat.field.send_keys("A", Keys.SHIFT, Keys.ENTER, "B", Keys.ENTER, "C")
    chat.until(lambda: chat.field.rect["height"] > one_line, "the field did not grow")
    browser.refresh()
    chat.until(lambda: chat.field.get_property("value") == "A\nB\nC", "the draft is gone")
