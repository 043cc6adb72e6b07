"""Write claims.csv: synthetic property claims, made up by this script from the tables below.

uv run examples/make_claims.py
"""

import csv
import math
import random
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


def main() -> None:
    chance = random.Random(0)
    with Path(__file__).with_name("claims.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["claim_id", "description", "loss"])
        for claim in range(1, 2001):
            cause, thing = chance.choice(list(CAUSES)), chance.choice(list(OBJECTS))
            severity = chance.choices(list(SEVERITIES), weights=[6, 2, 1])[0]
            text = chance.choice(PATTERNS).format(
                severity=severity, cause=cause, thing=thing, place=chance.choice(PLACES)
            )
            log_loss = 8 + CAUSES[cause] + OBJECTS[thing] + SEVERITIES[severity]
            loss = math.exp(chance.gauss(log_loss, 0.7))
            writer.writerow([f"{claim:05}", text.strip(" ,").capitalize(), f"{loss:.2f}"])


if __name__ == "__main__":
    main()
