from tests.support.transcript import essence, outline


def test_every_tab_sees_a_withdrawal_and_the_running_answer_goes_on(alice, provider):
    gate = provider.gate()
    tab = alice.tab().say(provider.script("Half", gate, " and more"))
    tab.wait_for_text("Half")
    other = alice.tab().load(tab.conversation)
    tab.say("Withdrawn").say("Kept").wait(lambda: len(tab.messages) == 4)
    other.wait(lambda: len(other.messages) == 4)

    route = f"conversations/{tab.conversation}/messages/{tab.messages[2]['id']}/"
    assert alice.api("DELETE", route).status == 204
    for each in (tab, other):
        each.wait(lambda: [message["position"] for message in each.messages] == [0, 1, 2])  # noqa: B023
        assert outline(each.messages)[1:] == [("assistant", "streaming", "Half"), ("user", "queued", "Kept")]
    gate.open()
    for each in (tab, other):
        assert [each.ending(), each.ending()] == ["completed", "completed"]
        assert essence(each.messages) == alice.stored(tab.conversation)
    assert alice.api("DELETE", route).status == 409
