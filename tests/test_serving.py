import json
import sys

from edgematch import serving


async def test_what_a_library_prints_while_serving_becomes_an_event(capsys):
    async with serving.running(serving.new_server()):
        print("two\nlines", file=sys.stderr)
        serving.log("ours", count=1)
    events = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert [(each["event"], each.get("text")) for each in events] == [
        ("stray_output", "two\nlines"),
        ("ours", None),
    ]
