import re
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from edgematch.samples import Sample
from edgematch_cli.fleet import Fleet, free_address
from people import eventually


def scrape(address):
    families = text_string_to_metric_families(
        urllib.request.urlopen(f"http://{address}/metrics").read().decode()
    )
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_both_daemons_serve_what_the_alerts_use(tmp_path):
    at_controller, at_edge, fleet = free_address(), free_address(), Fleet(tmp_path)
    with (fleet.controller.folder / "central.toml").open("a") as settings:
        settings.write(f'metrics = "{at_controller}"\n')
    with fleet:
        door = fleet.add_edge("door", start=False)
        door.configure('# metrics = "127.0.0.1:9444"', f'metrics = "{at_edge}"')
        door.start()
        fleet.wait_for_sync()
        assert scrape(at_controller)["edgematch_fleet_in_sync", "door"] == 1
        door.link.cut()
        for _ in range(3):
            door.sensor.verify("nobody", Sample(b""))
        eventually(lambda: scrape(at_controller)["edgematch_fleet_connected", "door"] == 0)
        served = scrape(at_controller) | scrape(at_edge)
    assert served["edgematch_decisions_total", "unknown_subject"] == served["edgematch_records_waiting",] == 3
    assert served["edgematch_decisions_total", "matched"] == 0
    alerts = (Path(__file__).parents[1] / "deploy" / "alerts.yaml").read_text()
    assert set(re.findall(r"edgematch_\w+", alerts)) <= {name for name, *_ in served}
