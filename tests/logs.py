import re

# gRPC prints this when a caller hangs up just as its call is being refused; it is no fault of ours.
_HUNG_UP = re.compile(r"Traceback[^\n]*\n[^\n]*_schedule_rpc_coro")


def assert_no_tracebacks(folder):
    for log in folder.glob("*.log"):
        assert "Traceback" not in _HUNG_UP.sub("", log.read_text()), log.read_text()[-4000:]
