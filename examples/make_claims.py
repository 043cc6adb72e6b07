"""Write claims.csv and new_claims.csv: synthetic property claims, made up from the tables below.

uv run examples/make_claims.py
"""

import csv
import math
import random
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

# Each phrase with what it adds to the log of the loss.
CAUSES = {
    "fire": 1.6, "smoke": 0.7, "hail": 1.2, "wind": 0.5, "storm": 0.6, "tornado": 2.0,
    "lightning": 0.3, "flood": 1.3, "water": 0.6, "leak": 0.1, "vandalism": -0.7,
    "graffiti": -1.2, "theft": -0.3, "vehicle": -0.1,
}  # fmt: skip
OBJECTS = {
    "roof": 0.8, "basement": 0.5, "boiler": 0.6, "ceiling": 0.2, "computers": 0.1, "door": -0.5,
    "fence": -0.6, "window": -0.8, "sign": -0.9, "bench": -1.0,
}  # fmt: skip
SEVERITIES = {"": 0.0, "minor": -0.8, "extensive": 0.9}
# These have no effect.
PLACES = ["library", "school", "town hall", "museum", "depot", "clinic", "stadium", "courthouse"]
PATTERNS = [
    "{severity} {cause} damage to {thing} at the {place}",
    "{place}: {thing} damaged by {cause}, {severity}",
    "{severity} damage, {place} {thing} ({cause})",
]
PERILS = {
    "fire": ["fire", "smoke"],
    "weather": ["hail", "wind", "storm", "tornado", "lightning"],
    "water": ["flood", "water", "leak"],
    "crime": ["vandalism", "graffiti", "theft"],
    "impact": ["vehicle"],
}


def claims() -> Iterator[dict[str, str]]:
    chance = random.Random(0)
    for claim in count(1):
        cause, thing = chance.choice(list(CAUSES)), chance.choice(list(OBJECTS))
        severity = chance.choices(list(SEVERITIES), weights=[6, 2, 1])[0]
        text = chance.choice(PATTERNS).format(
            severity=severity, cause=cause, thing=thing, place=chance.choice(PLACES)
        )
        log_loss = 8 + CAUSES[cause] + OBJECTS[thing] + SEVERITIES[severity]
        yield {
            "claim_id": f"{claim:05}",
            "description": text.strip(" ,").capitalize(),
            "loss": f"{math.exp(chance.gauss(log_loss, 0.7)):.2f}",
            "peril": next(peril for peril, causes in PERILS.items() if cause in causes),
        }


def write(name: str, outcome: str, rows: Iterator[dict[str, str]]) -> None:
    with Path(__file__).with_name(name).open("w", newline="") as file:
        columns = ["claim_id", "description", outcome]
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    stream = claims()
    write("claims.csv", "loss", islice(stream, 2000))
    write("new_claims.csv", "peril", islice(stream, 300))
