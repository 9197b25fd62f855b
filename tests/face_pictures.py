"""Pictures for the face tests. The one real face is the public-domain portrait that matplotlib ships."""

import functools
import io
from importlib.metadata import distribution

from PIL import Image

from edgematch.matchers.face import load
from edgematch.synthetic.faces import Person
from face_models import face_model


@functools.cache
def matcher():
    return load(face_model())


def portrait():
    """256x300, with a face about 75 pixels wide."""
    path = distribution("matplotlib").locate_file("matplotlib/mpl-data/sample_data/grace_hopper.jpg")
    return Image.open(path).reduce(2)


def simulated(seed, attempt=0):
    return Image.open(io.BytesIO(Person(seed).photo(attempt))).convert("RGB")


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def scene(size, *placed):
    """Pictures on a grey wall, each given with its height and its centre."""
    wall = Image.new("RGB", size, (110, 110, 110))
    for image, height, (x, y) in placed:
        image = image.resize((image.width * height // image.height, height))
        wall.paste(image, (x - image.width // 2, y - height // 2))
    return wall


def template_of(*images):
    return matcher().load(matcher().enrol([matcher().extract(saved(image)) for image in images]))


def score(template, picture):
    return matcher().compare(
        template, matcher().extract(picture if isinstance(picture, bytes) else saved(picture))
    )
