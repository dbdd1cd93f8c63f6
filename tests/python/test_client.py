"""The package against a real appliance."""
import re
import signal
import subprocess
import sys
import threading
import time
from datetime import datetime, timezone
from decimal import Decimal
from pathlib import Path

import pytest
import trawl

ROOT = Path(__file__).parents[2]
HOT = "rule hot onEvent Heat h getData h.value where h.value > 25"


def heat(*values):
    return [{"type": "Heat", "value": value} for value in values]


def values(matches):
    return [match.data["h.value"] for match in matches]


@pytest.fixture
def client(appliance):
    made = trawl.Client()
    made.add_rules(HOT)
    return made


def test_watching_begins_when_it_is_called(client):
    client.publish(heat(26))
    matches = client.watch("hot", timeout=0)
    assert client.publish(iter(heat(20, 27, 28))) == 3
    assert values(matches) == [27, 28]
    assert values(client.watch("h*", start="start", timeout=0)) == [26, 27, 28]


def test_a_token_goes_on_with_no_gap_or_repeat(client):
    client.publish(heat(*range(100, 2600)))
    first = client.watch(start="start", timeout=0)
    taken = [next(first) for _ in range(1200)]
    assert first.token == taken[-1].token
    assert values(taken) + values(client.watch(start=first.token, timeout=0)) == list(range(100, 2600))


def test_a_watch_waits_out_a_kill(appliance, client):
    matches = client.watch(timeout=60)
    client.publish(heat(26))
    assert values([next(matches)]) == [26]
    appliance.kill()
    restart = threading.Timer(0.2, lambda: (appliance.start(), client.publish(heat(27))))
    restart.start()
    assert values([next(matches)]) == [27]
    restart.join()


def test_a_watch_does_not_end_quietly_while_the_appliance_is_down(appliance, client):
    matches = client.watch(timeout=0.1)
    appliance.kill()
    with pytest.raises(trawl.Unavailable):
        next(matches)


def test_every_form_of_event_keeps_its_place(client):
    client.add_rules("event Heat (value number)")
    events = [*heat(26), '{"type":"Heat","value":27}', '{"type":"Heat",\n"value":28}', b"(Heat 29)", *heat(Decimal(30))]
    assert client.publish(events) + client.publish({"type": "Other", "value": 31}, type="Heat") == 6
    assert values(client.watch(start="start", timeout=0)) == [26, 27, 28, 29, 30, 31]


def test_the_lines_of_a_file_are_published_in_their_format(client):
    client.add_rules("rule log onEvent Log l getData l.app as app, l.text as text")
    assert client.publish(["<13>su: one\r\n", "\n", "<13>cron: two\n"], type="Log", format="syslog") == 2
    assert [match.data for match in client.watch("log", start="start", timeout=0)] == [
        {"app": "su", "text": "one"}, {"app": "cron", "text": "two"}]
    with pytest.raises(trawl.Rejected) as raised:
        client.publish(["", "(Heat 1)\n", " ", "{\n"])
    assert [one.position for one in raised.value.rejections] == [4]


def test_an_error_says_how_far_publishing_had_come(client):
    with pytest.raises(TypeError) as raised:
        client.publish([*heat(26), b"(Heat 27)", *heat(28, object())])
    assert raised.value.__notes__ == ["The events up to number 2 had been published."]
    assert values(client.watch(start="start", timeout=0)) == [26, 27]


def test_the_events_of_a_match_are_shown_and_explained(client):
    client.publish(heat(26))
    [match] = client.watch(start="start", timeout=0)
    assert client.event(match.events[0])["attributes"] == {"value": 26}
    assert client.why("hot", match.events[0])["verdict"] == "matched"
    assert client.why("hot", *heat(20))["conditions"][0]["values"] == {"h.value": 20}


def test_wrong_arguments_say_what_to_give(client):
    with pytest.raises(TypeError, match=r"\*names"):
        client.watch(["hot"])
    with pytest.raises(TypeError, match="read_text"):
        client.apply_rules(Path("hot.rdl"))
    with pytest.raises(trawl.Conflict, match="with replace=True"):
        client.add_rules(HOT + "0")


def test_rejected_events_are_named_and_the_rest_matched(client):
    with pytest.raises(trawl.Rejected) as raised:
        client.publish([*heat(26), {"value": 1}, b"{", *heat(27), {"value": 2}])
    assert [one.position for one in raised.value.rejections] == [2, 3, 5] and raised.value.count == 3
    assert values(client.watch(start="start", timeout=0)) == [26, 27]


def test_a_match_has_its_time_labels_and_id(client):
    client.add_rules('rule when onEvent At a getData a.at labels level = "high"')
    before, at = datetime.now(timezone.utc), datetime(2026, 3, 2, 8, tzinfo=timezone.utc)
    client.publish({"type": "At", "at": at})
    [match] = client.watch("when", start="start", timeout=0)
    assert (match.labels, match.data, match.gap) == ({"level": "high"}, {"a.at": at.isoformat()}, False)
    assert abs((match.time - before).total_seconds()) < 60 and match.id == match.raw["id"]


def test_rules_are_managed_by_any_name(client):
    odd = "../a b+é?"
    assert client.add_rules(f"rule `{odd}` onEvent E e getData e.x")["added"] == 1
    assert [rule["name"] for rule in client.rules()] == ["hot", odd] and odd in client.rule(odd)["source"]
    with pytest.raises(trawl.Conflict):
        client.add_rules(HOT + "0")
    assert client.add_rules(HOT + "0", replace=True)["replaced"] == 1
    with pytest.raises(trawl.BadRules, match=r"2:\d+: .*\n.*wher"):
        client.add_rules("\nrule bad onEvent E e getData e.x wher e.x > 1")
    with pytest.warns(trawl.TrawlWarning, match="never matches"):
        client.add_rules('rule odd onEvent E e getData e.x where lower(e.x) == "A"')
    client.remove_rules(odd, "odd")
    assert client.stats()["rules"] == 1
    with pytest.raises(trawl.NotFound):
        client.watch("nobody")


def test_rules_are_applied_and_disabled(client):
    changes = client.apply_rules("rule cold onEvent Heat h getData h.value where h.value < 5", prune=True)["changes"]
    assert [(change["action"], change["name"]) for change in changes] == [("add", "cold"), ("remove", "hot")]
    client.disable_rules("cold")
    client.publish(heat(1))
    client.enable_rules("cold")
    client.publish(heat(2, 30))
    assert values(client.watch(start="start", timeout=0)) == [2]


def test_a_spool_outlives_its_publisher_and_the_appliance(appliance, client, tmp_path):
    appliance.kill()
    publisher = client.publisher(tmp_path / "spool")
    for number, event in enumerate(heat(26, 27)):
        publisher.publish(event, bookmark=b"line\0%d" % number)
    with pytest.raises(trawl.TimedOut):
        publisher.flush(0.1)
    publisher.close()
    with pytest.raises(ValueError, match="closed"):
        publisher.flush()
    appliance.start()
    with client.publisher(tmp_path / "spool") as again:
        assert (again.taken, again.bookmark) == (2, b"line\x001")
        again.publish({"value": 28}, type="Heat")
    assert values(client.watch(start="start", timeout=0)) == [26, 27, 28]


def test_a_reliable_publisher_reports_a_rejection_once(client):
    with client.publisher() as publisher:
        publisher.publish({"value": 1})
        with pytest.raises(trawl.Rejected, match="type"):
            publisher.flush()
        assert (publisher.acknowledged, publisher.rejected) == (1, 1)


def test_tokens_and_tls(stopped_appliance, build, tmp_path):
    key, certificate, token_file = tmp_path / "key", tmp_path / "certificate", tmp_path / "token"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", "/CN=trawl", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key,
                    "-out", certificate], check=True, capture_output=True)
    token = subprocess.check_output([build / "trawlctl", "token", "add", tmp_path / "tokens", "ops", "admin"])
    token_file.write_bytes(b"\xef\xbb\xbf" + token.strip() + b"\r\n")
    stopped_appliance.start("--tokens", tmp_path / "tokens", "--tls-cert", certificate, "--tls-key", key)
    url = f"https://{stopped_appliance.address}"
    with pytest.raises(trawl.Error, match="cannot trust"):
        trawl.Client(url, token_file=token_file).rules()
    with pytest.raises(trawl.Unauthorized):
        trawl.Client(url, ca_file=certificate).rules()
    client = trawl.Client(url, token_file=token_file, ca_file=certificate)
    client.add_rules(HOT)
    with client.publisher() as publisher:
        publisher.publish(*heat(26))
    assert values(client.watch(start="start", timeout=0)) == [26]


@pytest.mark.parametrize("before, wait", [
    ("matches = client.watch()", "next(matches)"),
    ("freeze()", "client.publish({'type': 'A'})"),
    ("freeze()", "with client.publisher() as publisher: publisher.publish('(a 1)')"),
    ("freeze(); publisher = client.publisher(spool_size='256K')", "while True: publisher.publish('(a 1)' * 100)"),
])
def test_ctrl_c_interrupts_a_wait(appliance, before, wait):
    program = f"import os, signal, trawl\nclient = trawl.Client()\n" \
              f"def freeze(): os.kill({appliance.process.pid}, signal.SIGSTOP)\n{before}\nprint(flush=True)\n{wait}"
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as child:
        try:
            child.stdout.readline()
            time.sleep(0.3)
            assert child.poll() is None
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=20)[1]
        finally:
            child.kill()


def test_the_example(appliance):
    assert subprocess.check_output([sys.executable, ROOT / "examples/agents.py"], text=True) == "hot 27\nhot 31\n"


def test_the_manual(appliance, tmp_path):
    page = (ROOT / "docs/python.md").read_text()
    program, printed = ("".join(re.findall(f"```{kind}\n(.*?)```", page, re.DOTALL)) for kind in ("python", "text"))
    assert subprocess.check_output([sys.executable, "-Werror", "-c", program], text=True, cwd=tmp_path) == printed != ""
