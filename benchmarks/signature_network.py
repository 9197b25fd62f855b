"""Trains the signature matcher's network by gradient descent through the warping.

Each step takes one writer: three references, four genuine signatures (most from the other session) and
five that are not. Two of those five are made from genuine ones by changing the rhythm, which teaches
more than the few real forgers do. Bending the shape, by contrast, is what writers do themselves.
"""

import itertools

import numpy as np
from numba import njit
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit
from signature_corpora import SESSION, by_finger, wander

from edgematch.matchers.signature.channels import CHANNELS, STRIDE, channels
from edgematch.matchers.signature.network import EMBEDDED, HIDDEN, WINDOW, Network, embed
from edgematch.matchers.signature.resample import CONTACT, PRESSURE, resample
from edgematch.matchers.signature.warp import side_by_side, warp

STEPS = 4000
RATE = 2e-3
DROPOUT = 0.2
SHARPNESS, MARGIN = 14, 0.05
VIEWS = 12
REFERENCES, GENUINE, FALSE = 3, 4, 5

_PROBES = GENUINE + FALSE
_AMONG_REFERENCES = [(a, b) for a in range(REFERENCES) for b in range(a)]
_PAIRS = np.array(
    [(REFERENCES + q, r) for q in range(_PROBES) for r in range(REFERENCES)] + _AMONG_REFERENCES
)
_IS_GENUINE = np.arange(_PROBES) < GENUINE
_views = {}


def _retimed(rows, random):
    """A forgery with a perfect shape: hesitant, of more even speed, and pressed differently."""
    frames = np.arange(rows.shape[1])
    speed = np.hypot(*np.gradient(rows[:2], axis=1))
    careful = random.random() < 0.5
    smoothness, evenness, slowest = ((2, 6), 0.4, 1.4) if careful else ((1.5, 3), 0, 1.2)
    steps = np.exp(random.uniform(0.2, 0.4) * wander(random, len(frames), random.uniform(*smoothness)))
    steps *= (gaussian_filter1d(speed / speed.mean(), 1) + 0.2) ** (evenness * random.random())
    time = np.cumsum(steps * random.uniform(1, slowest) / steps.mean())
    at = np.interp(np.arange(time[0], time[-1]), time, frames)
    place = CubicSpline(frames, rows[:2], axis=1)(at)
    if careful:
        place = gaussian_filter1d(place, 0.8, mode="nearest")
        place += [0.05 * wander(random, len(at), 12) for _ in place]
    pressure, contact = (np.interp(at, frames, row) for row in rows[2:])
    pressure += random.random() * (contact - pressure)
    pressure *= np.exp(0.15 * wander(random, len(at), 8))
    return np.vstack([place, pressure * contact.sum() / pressure.sum(), contact]).astype(np.float32)


def _bent(rows, random):
    """The same movement, with strokes a little longer, shorter or turned."""
    steps = np.diff(rows[0] + 1j * rows[1], prepend=rows[0, 0] + 1j * rows[1, 0])
    size, turn = (wander(random, len(steps), random.uniform(5, 15)) for _ in range(2))
    shift = np.cumsum(steps * np.expm1(random.uniform(0.08, 0.2) * (size + 0.7j * turn)))
    shift -= gaussian_filter1d(shift, 25, mode="nearest")
    return np.vstack([rows[0] + shift.real, rows[1] + shift.imag, rows[2:]]).astype(np.float32)


def _view(writer, number):
    """The writer in another slant, tempo, mirror and perhaps device: genuine, forged and made-up paths."""
    key = (writer.corpus, writer.name, number)
    if key not in _views:
        random = np.random.default_rng([number, *f"{writer.corpus}{writer.name}".encode()])
        angle, (tempo, width) = random.normal(0, 0.2), random.lognormal(0, 0.15, 2)
        across, up = random.choice([-1, 1, 1, 1]), random.choice([-1, 1])
        paths = []
        for signature in writer.genuine + writer.forged:
            if number % 4 == 3:
                signature = by_finger(signature, random)
            place = signature.x * width * random.lognormal(0, 0.04) + 1j * signature.y
            place *= np.exp(1j * random.normal(angle, 0.03))
            time = signature.time * tempo * random.lognormal(0, 0.03)
            paths.append(
                resample(signature._replace(x=across * place.real, y=up * place.imag, time=time)).rows
            )
        genuine, forged = paths[: len(writer.genuine)], paths[len(writer.genuine) :]
        made_up = [_retimed(rows, random) for rows in genuine[number % 2 :: 2]]
        _views[key] = [_bent(r, random) if random.random() < 0.5 else r for r in genuine], forged, made_up
    return _views[key]


def _batch(writer, stranger, random):
    number = random.integers(VIEWS)
    genuine, forged, made_up = _view(writer, number)
    first = SESSION * random.integers(2)
    same, other = first + random.permutation(SESSION), SESSION - first + random.permutation(SESSION)
    paths = [genuine[i] for i in (*same[: REFERENCES + 1], *other[: GENUINE - 1])]
    paths += [made_up[i] for i in random.permutation(len(made_up))[:2]]
    paths += [forged[i] for i in random.permutation(len(forged))[: FALSE - 2]]
    if stranger is not writer and random.random() < 0.3:
        paths[-1] = _view(stranger, number)[0][same[0]]
    force_row = PRESSURE if random.random() < 0.6 else CONTACT
    return [channels(rows[:, random.integers(STRIDE) :].copy(), force_row) for rows in paths]


@njit(fastmath=True)
def _pull(gradient, embedded, offset, pairs, weight):
    for row, column in pairs:
        for k in range(embedded.shape[1]):
            step = weight if embedded[offset + row, k] > embedded[column, k] else -weight
            gradient[offset + row, k] += step
            gradient[column, k] -= step


def _slope_of_loss(excess):
    """Logistic, but easing off for hopeless cases, as a few labels in the corpora look wrong."""
    wrong = expit(SHARPNESS * excess)
    return wrong * (1 - wrong / 2)


def _blame(distances, threshold):
    """The loss's slope for each pair's log distance, and for the threshold.

    Half of it ranks one writer's probes; half asks for one threshold for all writers.
    """
    among = len(_AMONG_REFERENCES)
    probes = distances[:-among].reshape(_PROBES, REFERENCES).mean(axis=1)
    ranked = _slope_of_loss(probes[_IS_GENUINE, None] - probes[~_IS_GENUINE] + 2 * MARGIN)
    sign = np.where(_IS_GENUINE, 1, -1)
    excess = sign * (probes - 0.6 * distances[-among:].mean() - threshold) + MARGIN
    shared = sign * _slope_of_loss(excess) / np.where(_IS_GENUINE, GENUINE, FALSE) / 2
    each = np.concatenate([ranked.sum(axis=1), -ranked.sum(axis=0)]) / ranked.size + shared
    blame = np.append(np.repeat(each / REFERENCES, REFERENCES), np.full(among, -0.6 * shared.sum() / among))
    return blame, shared.sum()


def _gradients(network, sequences, threshold, random):
    """The loss's slope for each part of the network, and for the threshold."""
    lengths = np.array([len(each) for each in sequences])
    padded = [np.concatenate([each[:1], each, each[-1:]]) for each in sequences]
    inputs = np.hstack([np.concatenate([p[at : len(p) - 2 + at] for p in padded]) for at in range(WINDOW)])
    kept, alive = (((random.random(n) > DROPOUT) / (1 - DROPOUT)).astype("f") for n in (CHANNELS, HIDDEN))
    inputs *= np.tile(kept, WINDOW)
    middle = inputs[:, CHANNELS : 2 * CHANNELS]
    hidden = np.maximum(inputs @ network.inner + network.bias, 0) * alive
    embedded = middle @ network.direct + hidden @ network.outer

    parts = np.split(embedded, np.cumsum(lengths)[:-1])
    columns, starts = side_by_side(parts)
    warped = [warp(parts[probe], columns, starts[other], starts[other + 1]) for probe, other in _PAIRS]
    costs = np.array([cost for cost, _ in warped]) + 0.01
    # Mostly per frame of the probe, so that the network gains little from a forger being slow.
    distances = np.log(costs) - np.log(lengths[_PAIRS]) @ [0.7, 0.3]
    blame, threshold_slope = _blame(distances, threshold)

    gradient = np.zeros_like(embedded)
    for (probe, _), (_, pairs), weight in zip(_PAIRS, warped, blame / costs, strict=True):
        _pull(gradient, embedded, starts[probe], pairs, weight)
    back = (gradient @ network.outer.T) * (hidden > 0) * alive
    slopes = middle.T @ gradient, inputs.T @ back, back.sum(axis=0), hidden.T @ gradient
    return slopes, threshold_slope


def train(writers, steps=STEPS, seed=0):
    """Adam from plain warping of the first channels; the result is the mean of the later steps."""
    random = np.random.default_rng(seed)
    start = (
        np.eye(CHANNELS, EMBEDDED) + random.normal(0, 0.03, (CHANNELS, EMBEDDED)),
        random.normal(0, (WINDOW * CHANNELS) ** -0.5, (WINDOW * CHANNELS, HIDDEN)),
        np.zeros(HIDDEN),
        random.normal(0, 0.1 * HIDDEN**-0.5, (HIDDEN, EMBEDDED)),
    )
    network, mean = (Network(*(part.astype(np.float32) for part in start)) for _ in range(2))
    momenta, energies = ([np.zeros_like(part) for part in network] for _ in range(2))
    # Each corpus counts equally, however many writers it has.
    corpora = [writer.corpus for writer in writers]
    shares = np.array([1 / corpora.count(corpus) for corpus in corpora])
    threshold = 1.2
    for step in range(1, steps + 1):
        writer, stranger = (writers[i] for i in random.choice(len(writers), 2, p=shares / shares.sum()))
        slopes, threshold_slope = _gradients(network, _batch(writer, stranger, random), threshold, random)
        threshold += 0.03 * threshold_slope
        for part, slope, momentum, energy, kept in zip(network, slopes, momenta, energies, mean, strict=True):
            momentum += 0.1 * (slope - momentum)
            energy += 0.005 * (slope * slope - energy)
            part -= RATE * momentum / (np.sqrt(energy / (1 - 0.995**step)) + 1e-8)
            kept += (part - kept) * max(1 / step, 4 / steps)
    return _in_common_units(mean, writers)


def _in_common_units(network, writers):
    """Scaled so that a writer's two sessions are typically 1 apart: training leaves the scale free."""
    distances = {}
    for writer in writers:
        paths = [resample(signature).rows for signature in writer.genuine]
        parts = [embed(channels(rows, PRESSURE), *network) for rows in paths]
        columns, starts = side_by_side(parts)
        for a, b in itertools.product(range(SESSION), range(SESSION, len(parts))):
            cost, _ = warp(parts[a], columns, starts[b], starts[b + 1])
            distances.setdefault(writer.corpus, []).append(
                np.log(cost / np.sqrt(len(parts[a]) * len(parts[b])))
            )
    unit = np.float32(np.exp(np.mean([np.mean(each) for each in distances.values()])))
    return network._replace(direct=network.direct / unit, outer=network.outer / unit)
