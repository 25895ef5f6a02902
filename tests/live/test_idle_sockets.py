"""What a socket that sends nothing is told."""

CHECK_SECONDS = "chat_scopes.transports.session_watch.CHECK_SECONDS"


def test_a_sign_out_in_another_process_closes_that_sessions_sockets_without_the_slow_check(site, alice):
    with site.server(settings={"SHORTER_TIMERS": {CHECK_SECONDS: 3600}}) as server:
        other_browser = alice.tab(server)
        alice.cookies.clear()
        alice.lever("login", name=alice.name)
        leaves = alice.tab(server)
        leaves.sync()
        alice.lever("logout")
        assert leaves.close_code() == 4401
        assert other_browser.ask("x") == "ok"


def test_a_socket_whose_object_is_lost_is_closed(site, alice):
    with site.server(settings={"SHORTER_TIMERS": {CHECK_SECONDS: 0.2}}) as server:
        leaves, stays = alice.tab(server), alice.tab(server, kind="notebook")
        assert leaves.ask("x") == stays.ask("x") == "ok"
        alice.revoke()
        assert leaves.close_code() == 4404
        assert stays.ask("x") == "ok"
