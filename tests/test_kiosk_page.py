"""The page in a real Chromium. Set EDGEMATCH_SCREENSHOTS to a folder to keep a picture of each screen."""

import asyncio
import base64
import io
import os
import time
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from browsers import QUIET_BROWSER
from edgematch.samples.signature import read_signature
from edgematch.synthetic.faces import Person
from edgematch.v1.admin_pb2 import Details
from kiosks import add_kiosk, require
from people import Signer, logged

playwright = pytest.importorskip("playwright.async_api")
expect = playwright.expect
expect.set_options(timeout=20_000)

TABLET = {"viewport": {"width": 1024, "height": 768}}
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "color_scheme": "dark"}
NAME = "Zoë <b>O'Neil</b>"


@pytest.fixture(scope="module")
def edge(shared_fleet, browser):
    return add_kiosk(shared_fleet, "lobby", 'title = "Main entrance"\npairing_code = "correct-horse"')


@pytest.fixture
def video(tmp_path):
    """A simulated person in front of Chromium's fake camera."""
    person, path = Person(3), tmp_path / "camera.y4m"
    with path.open("wb") as file:
        file.write(b"YUV4MPEG2 W256 H192 F5:1 Ip A1:1 C420jpeg\n")
        for attempt in range(60):
            frame = Image.new("L", (256, 192), 70)
            frame.paste(Image.open(io.BytesIO(person.photo(attempt))).resize((144, 192)), (56, 0))
            file.write(b"FRAME\n" + frame.tobytes() + b"\x80" * (256 * 192 // 2))
    return path


@asynccontextmanager
async def paired_page(browser, edge, device, *flags):
    async with playwright.async_playwright() as running:
        chromium = await running.chromium.launch(executable_path=browser, args=[*QUIET_BROWSER, *flags])
        page, faults = await chromium.new_page(**device), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
        page.on("request", lambda sent: edge.address in sent.url or faults.append(sent.url))
        await page.goto(f"http://{edge.address}/")
        await page.get_by_label("pairing code").fill("correct-horse")
        await page.keyboard.press("Enter")
        await heading(page, "Welcome")
        yield page
        assert not faults
        await chromium.close()


async def heading(page, text):
    await expect(page.get_by_role("heading", name=text, exact=True)).to_be_visible()


async def press(page, name):
    await page.get_by_role("button", name=name, exact=True).click()


async def scan(page, text):
    await page.keyboard.type(f"{text}\n")


async def look(page, name):
    """Everything that can be pressed is on the screen without scrolling."""
    assert await page.evaluate(
        """[...document.querySelectorAll("button, input, canvas, video")].every((each) => {
            const box = each.getBoundingClientRect();
            return box.left >= 0 && box.top >= 0 && box.right <= innerWidth && box.bottom <= innerHeight;
        })"""
    )
    if folder := os.environ.get("EDGEMATCH_SCREENSHOTS"):
        await page.screenshot(path=Path(folder) / f"{name}.png", animations="disabled")


async def sign(page, data):
    """Real pen events, each with its own time and pressure, sent in bursts that Chromium coalesces."""
    signature, pad = read_signature(data), await page.locator("canvas").bounding_box()
    path = signature.x + 1j * signature.y
    path -= complex(signature.x.min(), signature.y.min())
    path *= 0.7 * min(pad["width"] / path.real.max(), pad["height"] / path.imag.max())
    path += complex(pad["x"] + 0.15 * pad["width"], pad["y"] + 0.1 * pad["height"])
    devtools, began, events = await page.context.new_cdp_session(page), time.time() - signature.time[-1], []
    goes_on = [*signature.pen_down[1:], False]
    for place, seconds, force, down, more in zip(path, *signature[2:], goes_on, strict=True):
        event = {"x": place.real, "y": place.imag, "timestamp": began + seconds, "force": force / 1023}
        event |= {"pointerType": "pen", "button": "left", "buttons": 1}
        events.append(event | {"type": "mouseMoved" if down else "mousePressed"})
        if not more:
            events.append(event | {"type": "mouseReleased", "buttons": 0, "force": 0})
    await asyncio.gather(*(devtools.send("Input.dispatchMouseEvent", event) for event in events))
    await devtools.detach()


async def begin_enrolment(page, fleet, subject, matcher):
    await press(page, "Enrol with a ticket")
    await scan(page, fleet.operator.issue_ticket(subject, matcher).code.lower())


async def assert_cleared(page, *secrets):
    await heading(page, "Welcome")
    html = await page.content() + "".join(
        [await box.input_value() for box in await page.locator("input").all()]
    )
    assert not [secret for secret in secrets if secret in html]
    assert await page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0


async def test_enrolling_and_passing_with_a_pen_and_the_camera(shared_fleet, edge, browser, video):
    fleet, writer = shared_fleet, Signer("E-4711", seed=5)
    fleet.operator.put([Details(id=writer.id, name=NAME)])
    camera = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    async with paired_page(
        browser, edge, TABLET, *camera, f"--use-file-for-fake-video-capture={video}"
    ) as page:
        await look(page, "welcome")
        await begin_enrolment(page, fleet, writer.id, "signature")
        await heading(page, "Sign on the line")
        await page.locator("canvas").click()
        await press(page, "Done")
        await expect(page.locator("#capture .note")).to_contain_text("Sample 1 was not kept: a single dot")
        for count, reference in enumerate(writer.references, 1):
            await expect(page.locator("#step")).to_have_text(f"{NAME} · {count} of 5")
            await sign(page, reference.data)
            await look(page, f"enrol-{count}")
            await press(page, "Done")
        await heading(page, "You are enrolled")
        fleet.wait_for_sync()

        await page.keyboard.press("Escape")
        await scan(page, writer.id)
        await sign(page, writer.forgery().data)
        await press(page, "Done")
        await heading(page, "Not accepted")
        await look(page, "rejected")
        await press(page, "Try again")
        await page.evaluate("moves = 0, addEventListener('pointermove', () => moves++), null")
        await sign(page, written := writer.signature().data)
        await look(page, "sign")
        async with page.expect_request("**/verify") as request:
            await press(page, "Done")
        await heading(page, "Accepted")
        await expect(page.locator("#result p")).to_have_text(NAME)
        await look(page, "accepted")
        sent = read_signature(base64.b64decode((await request.value).post_data_json["samples"]["signature"]))
        expected = read_signature(written)
        assert await page.evaluate("moves") < len(sent.x) == len(expected.x)
        np.testing.assert_allclose(sent.time, expected.time, atol=0.001)
        np.testing.assert_allclose(sent.pressure, expected.pressure / 1023, atol=0.002)
        np.testing.assert_array_equal(sent.pen_down, expected.pen_down)
        await assert_cleared(page, "Zoë", writer.id)

        require(fleet, edge, ["face", "signature"])
        await begin_enrolment(page, fleet, writer.id, "face-wavelet")
        for count in (1, 2, 3):
            await expect(page.locator("#step")).to_contain_text(f"{count} of 3")
            await press(page, "Take picture")
        await heading(page, "You are enrolled")
        fleet.wait_for_sync()
        async with page.expect_response("**/state"):
            await page.keyboard.press("Escape")
        await scan(page, writer.id)
        await expect(page.get_by_role("button", name="Take picture")).to_be_enabled()
        await look(page, "camera")
        await page.evaluate("track = document.querySelector('video').srcObject.getTracks()[0], null")
        await press(page, "Take picture")
        await heading(page, "Sign on the line")
        assert await page.evaluate("track.readyState") == "ended"
        await sign(page, writer.signature().data)
        await press(page, "Done")
        await heading(page, "Accepted")
    require(fleet, edge, None)
    last = logged(fleet.operator, kinds=["decision"])[-1].record
    assert sorted(each.matcher for each in last.comparisons) == ["face-wavelet", "signature"]


async def test_a_finger_and_a_pin_on_a_phone(shared_fleet, edge, browser):
    operator = shared_fleet.operator
    operator.put([Details(id="0042", name="Ola Nordmann")])
    pin = operator.issue_pin("0042", 600).code
    shared_fleet.wait_for_sync()
    async with paired_page(browser, edge, PHONE) as page:
        await look(page, "phone-welcome")
        await press(page, "Enrol with a ticket")
        await scan(page, "ABCD-EFGH-JKMN")
        await expect(page.locator("#ticket .note")).to_contain_text("unknown, has been used or has expired")
        await look(page, "phone-ticket")
        await press(page, "Cancel")

        await scan(page, "nobody")
        await page.locator("canvas").tap()
        await press(page, "Done")
        await expect(page.locator("#capture .note")).to_have_text(
            "Please try again: a single dot; a signature needs at least 10 points."
        )
        devtools = await page.context.new_cdp_session(page)
        for step, kind in enumerate(["touchStart", *["touchMove"] * 29]):
            finger = {"x": 60 + 8 * step, "y": 300 + 50 * np.sin(step / 2)}
            await devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
        await devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        await look(page, "phone-sign")
        await page.set_viewport_size({"width": 640, "height": 360})
        await look(page, "phone-sideways")
        await page.set_viewport_size(PHONE["viewport"])
        await press(page, "Done")
        await heading(page, "Not accepted")
        await look(page, "phone-rejected")

        # The next person scans their badge while that answer is still up.
        await scan(page, "0042")
        await expect(page.locator("#step")).to_have_text("ID 0042")
        await press(page, "Use PIN")
        for digit in [*pin[:-1], "1", "Erase a digit"]:
            await page.get_by_role("button", name=digit, exact=True).tap()
        await look(page, "phone-pin")
        await page.keyboard.press(pin[-1])
        await press(page, "Done")
        await heading(page, "Accepted")

        # Someone walks away half way through, and then the edge is restarted.
        await page.keyboard.press("Escape")
        await heading(page, "Welcome")
        await page.wait_for_load_state("networkidle")
        await page.clock.install()
        await scan(page, "0042")
        await heading(page, "Sign on the line")
        await page.clock.fast_forward(41_000)
        await assert_cleared(page, "Ola", "0042")
        edge.stop()
        await page.clock.fast_forward(41_000)
        await heading(page, "Out of service")
        await look(page, "phone-away")
        edge.start()
        await heading(page, "Welcome")
