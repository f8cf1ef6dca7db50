import pytest

pytestmark = [pytest.mark.live, pytest.mark.sample]


def test_rates_on_a_real_server_and_their_comparison(cli, lab, healthy):
    flags = ["--repeat", 8, "--concurrency", 2, "--stream", "--json"]
    done = cli("tool-probe", "--base-url", healthy, "--name", "good", *flags)
    good = done.lines[-1]["summary"]
    assert (done.status, good["ok"], good["cached"], good["schema_accuracy"]["rate"]) == (0, 8, 0, 1)
    assert 0 < good["first_token"]["p50"] < good["latency"]["p50"] and good["usage"]["replies"] == 8
    with lab("skip-parsing") as broken:
        done = cli("tool-probe", "--base-url", broken, "--name", "broken", *flags)
    assert (done.status, done.lines[-1]["summary"]["codes"]) == (1, {"CALL_IN_CONTENT": 8})
    compared = cli("diff", "good", "broken", "--json")
    assert (compared.status, compared.json["trigger_f1"], compared.json["reference_f1"]) == (1, 0, 1)
    assert compared.json["codes"]["CALL_IN_CONTENT"]["significant"]
