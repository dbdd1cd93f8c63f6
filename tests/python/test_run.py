"""Matching in process."""
import json
import shlex
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from ipaddress import ip_address
from pathlib import Path
from uuid import UUID

import pytest
import trawl

CASES = sorted(path.parent for path in (Path(__file__).parents[1] / "cases").glob("*/args")
               if set(shlex.split(path.read_text())) in ({"events.jsonl"}, {"events.jsonl", "--drain"}))
UNPAID = "rule unpaid onEvent Order o -> not Payment p getData o.id where p.id == o.id within 10s"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
@pytest.mark.filterwarnings("ignore::trawl.TrawlWarning")
def test_the_cases(case):
    events = (case / "events.jsonl").read_text().splitlines()
    expected = [json.loads(line) for line in (case / "expected.jsonl").read_text().splitlines()]
    matches = trawl.run((case / "rules.rdl").read_text(), events, drain="--drain" in (case / "args").read_text())
    assert len(matches) == len(expected)
    for wanted in expected:
        assert any(match.rule == wanted["rule"] and match.events == wanted["events"] for match in matches), wanted


def test_events_are_matched_in_order_of_time_and_deadlines_need_drain():
    events = [{"type": "Payment", "at": 5, "id": 1}, *({"type": "Order", "at": 1, "id": id} for id in (1, 2))]
    with pytest.warns(trawl.TrawlWarning, match="only with drain="):
        assert trawl.run(UNPAID, events, time="at") == []
    [match] = trawl.run(UNPAID, events, time="at", drain=True)
    assert (match.events, match.data, match.time.timestamp()) == ([3], {"o.id": 2}, 11)


def test_tables_types_and_other_formats():
    rules = "table Staff (name string, team string)\nrule who onEvent Log l getData Staff[l.kv.user].team as team"
    matches = trawl.run(rules, ["<13>su: user=ann"], type="Log", format="syslog",
                        tables={"Staff": [{"name": "ann", "team": "red"}]})
    assert [match.data for match in matches] == [{"team": "red"}]


def test_values_from_databases_and_data_frames_stay_right():
    given = [Decimal("12345678901234567"), Decimal("1.5"), float("nan"), UUID(int=1), ip_address("::1")]
    matches = trawl.run("rule all onEvent A a getData a.n as n", [{"n": value} for value in given], type="A")
    assert [match.data["n"] for match in matches] == [12345678901234567, 1.5, None, str(UUID(int=1)), "::1"]
    with pytest.raises(ValueError, match="range"):
        trawl.run(UNPAID, [{"n": float("-inf")}])


def test_the_lines_of_a_file_keep_their_positions():
    matches = trawl.run("rule all onEvent L l getData l.text as text", ["a\n", "b\r\n"], type="L", format="text")
    assert [(match.events, match.data["text"]) for match in matches] == [([1], "a"), ([2], "b")]


def test_what_is_wrong_is_raised():
    with pytest.raises(trawl.BadRules, match="rules:1:"):
        trawl.run("rule bad onEvent", [])
    with pytest.raises(ValueError, match="did you mean lateness="):
        trawl.run(UNPAID, [], latenes="1s")
    with pytest.raises(TypeError, match="set"):
        trawl.run(UNPAID, [{"a": {1}}])
    with pytest.raises(trawl.Incomplete, match="events:2") as raised:
        trawl.run("rule all onEvent A a getData a.n", [{"type": "A", "n": 1}, {"n": 2}])
    assert [match.data for match in raised.value.matches] == [{"a.n": 1}]


def test_threads_get_their_own_matches():
    def run(number):
        return trawl.run("rule all onEvent A a getData a.n", [{"n": number}] * 100, type="A")

    with ThreadPoolExecutor(4) as pool:
        found = [[match.data["a.n"] for match in matches] for matches in pool.map(run, range(12))]
    assert found == [[number] * 100 for number in range(12)]


def test_ctrl_c_interrupts_a_run():
    # Each event meets all the earlier ones, so this would take hours.
    slow = "rule pairs onEvent A a -> A b getData a.n where a.n * b.n % 7 == 9 within 1d"
    events = ['{"type":"A","ts":1,"n":1}'] * 1_000_000
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupt(threads):
        while threading.active_count() <= threads + 1:
            time.sleep(0.01)
        time.sleep(0.3)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt, args=[threading.active_count()], daemon=True).start()
    with pytest.raises(KeyboardInterrupt), warnings.catch_warnings(action="ignore"):
        trawl.run(slow, events, rule_work=4_000_000_000)
    signal.signal(signal.SIGINT, usual)
    assert len(trawl.run("rule all onEvent A a getData a.n", events[:2])) == 2
