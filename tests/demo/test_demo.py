import json

from support.command import scrimp


def test_the_demo_bills_less_through_the_proxy_and_its_ledger_agrees(tmp_path):
    done = scrimp("demo", "--json", "--home", tmp_path)
    assert done.returncode == 0, done.stderr
    demo = json.loads(done.stdout)
    assert demo["scrimp"]["cost_usd"] < demo["direct"]["cost_usd"]
    assert demo["scrimp"]["requests"] == demo["direct"]["requests"] + 1  # the recovery is paid for
    assert demo["exact_originals"] > 0
    totals = json.loads(scrimp("report", "--json", "--home", tmp_path).stdout)["totals"]
    assert totals["requests"] == demo["scrimp"]["requests"]
    assert round(totals["cost_usd"], 4) == round(demo["scrimp"]["cost_usd"], 4)
