"""Write claims.csv and new_claims.csv: synthetic property claims, made up from the tables below.

uv run examples/make_claims.py
"""

import csv
import math
import random
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import count, islice, product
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

# A note says who called, which has no effect, and then one of these remarks.
CALLERS = ["Caretaker", "Manager", "Tenant", "Clerk", "Broker", "Neighbour", "Guard", "Cleaner"]
CONTACTS = ["called in", "phoned", "emailed us", "wrote in", "sent photos", "left a message"]
REMARKS = {
    "site closed": 0.4, "closed for a week": 0.4, "there is asbestos": 0.5, "needs a crane": 0.3,
    "there is no asbestos": 0.0, "quote to follow": 0.0, "visit booked": 0.0, "urgent": 0.0,
    "keys at reception": 0.0, "will call back": 0.0, "form received": 0.0, "awaiting invoice": 0.0,
    "still open": -0.2, "looks cosmetic": -0.5, "cosmetic only": -0.5, "patched by staff": -0.3,
}  # fmt: skip
CONSTRUCTIONS = {"timber": 0.2, "brick": 0.0, "concrete": -0.2}
DISTRICTS = [
    "".join(parts)
    for parts in product(
        ["Ash", "Oak", "Elm", "Mill", "Kings", "Stone", "Fair", "Green", "Clay", "Red", "Fox"],
        ["ford", "field", "ton", "bury", "wick", "dale", "bridge", "ham", "wood", "gate"],
    )
]
DISTRICT_SPREAD = 0.25
PER_YEAR_OF_AGE = 0.007
INFLATION = 0.08
FIRST_DAY, DAYS = date(2021, 1, 1), 4 * 365
# The loss is proportional to the insured value, which is the claim's exposure.
USUAL_VALUE, VALUE_SPREAD = 800_000, 0.4
# The spread of the log of the loss that the description leaves, and that all the columns leave.
SPREAD_BESIDE_DESCRIPTION, NOISE = 0.7, 0.42


class Circumstances:
    """Draws the columns beside the description."""

    def __init__(self) -> None:
        self.chance = chance = random.Random(1)
        self.districts = {name: chance.gauss(0, DISTRICT_SPREAD) for name in DISTRICTS}
        # A few districts have many claims, and most have few.
        self.by_size = [name for name in DISTRICTS for _ in range(round(chance.paretovariate(1.5)))]

    def draw(self) -> tuple[dict[str, object], float]:
        """The columns, and what they add to the log of the loss."""
        chance = self.chance
        remark, construction = chance.choice(list(REMARKS)), chance.choice(list(CONSTRUCTIONS))
        district, day = chance.choice(self.by_size), chance.randrange(DAYS)
        age = round(chance.triangular(0, 110, 20))
        value = round(USUAL_VALUE * chance.lognormvariate(0, VALUE_SPREAD), -3)
        columns = {
            "note": f"{chance.choice(CALLERS)} {chance.choice(CONTACTS)}; {remark}",
            "district": district,
            "construction": construction,
            "building_age": age if chance.random() > 0.05 else None,
            "insured_value": int(value),
            "occurred": FIRST_DAY + timedelta(day),
        }
        effect = REMARKS[remark] + CONSTRUCTIONS[construction] + self.districts[district]
        effect += PER_YEAR_OF_AGE * (age - 43) + INFLATION * (day - DAYS / 2) / 365
        return columns, effect + math.log(value / USUAL_VALUE)

    def given(self, residual: float) -> dict[str, object]:
        """Columns that account for `residual`, up to the noise, by rejection sampling.

        They are drawn after the loss, so that a change to them alters no description or loss.
        """
        while True:
            columns, effect = self.draw()
            if self.chance.random() < math.exp(-(((residual - effect) / NOISE) ** 2) / 2):
                return columns


def claims() -> Iterator[dict[str, object]]:
    chance, circumstances = random.Random(0), Circumstances()
    for claim in count(1):
        cause, thing = chance.choice(list(CAUSES)), chance.choice(list(OBJECTS))
        severity = chance.choices(list(SEVERITIES), weights=[6, 2, 1])[0]
        text = chance.choice(PATTERNS).format(
            severity=severity, cause=cause, thing=thing, place=chance.choice(PLACES)
        )
        described = 8 + CAUSES[cause] + OBJECTS[thing] + SEVERITIES[severity]
        log_loss = chance.gauss(described, SPREAD_BESIDE_DESCRIPTION)
        yield {
            "claim_id": f"{claim:05}",
            "description": text.strip(" ,").capitalize(),
            "loss": f"{math.exp(log_loss):.2f}",
            "peril": next(peril for peril, causes in PERILS.items() if cause in causes),
            **circumstances.given(log_loss - described),
        }


def write(name: str, rows: list[dict[str, object]], *, without: str) -> None:
    with Path(__file__).with_name(name).open("w", newline="") as file:
        columns = [column for column in rows[0] if column != without]
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    stream = claims()
    write("claims.csv", list(islice(stream, 2000)), without="peril")
    write("new_claims.csv", list(islice(stream, 300)), without="loss")
