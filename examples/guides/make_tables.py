"""Write the guides' synthetic tables: policies.csv, tickets.csv and survey.csv.

uv run examples/guides/make_tables.py
"""

import csv
import math
import random
import re
from collections.abc import Callable
from pathlib import Path

Row = dict[str, object]


def worded(pattern: str, chance: random.Random) -> str:
    """The pattern, with one alternative chosen from each `{this|that}`."""
    text = re.sub(r"\{(.*?)\}", lambda it: chance.choice(it[1].split("|")), pattern)
    return " ".join(text.split())


def mistyped(text: str, chance: random.Random) -> str:
    """The text, with a letter dropped from about one long word in thirty."""

    def slip(word: re.Match[str]) -> str:
        at = chance.randrange(1, len(word[0]))
        return word[0][:at] + word[0][at + 1 :] if chance.random() < 1 / 30 else word[0]

    return re.sub(r"[a-z]{5,}", slip, text)


def poisson(mean: float, chance: random.Random) -> int:
    events, time = 0, chance.expovariate(1)
    while time < mean:
        events, time = events + 1, time + chance.expovariate(1)
    return events


# Each wording with the factor by which it multiplies the claims per year.
TRADES = {
    "{roofing|scaffolding} {firm|company|business}": 3.0,
    "{welding|demolition} {firm|company|business}": 2.2,
    "{restaurant|takeaway|pub}": 1.7,
    "{plumbing|cleaning} {firm|company|business}": 1.3,
    "{bakery|cafe|garage}": 1.0,
    "{bookshop|florist|jeweller|hairdresser}": 0.6,
    "{accounting|design|software} {firm|company|business}": 0.3,
}
DETAILS = {
    "{open|works} at night": 1.7,
    "{open|works} at weekends": 1.0,
    "{stores|uses} solvents": 2.0,
    "{stores|uses} no solvents": 1.0,
    "{has|with} sprinklers": 0.5,
    "{has|with} {parking|offices|apprentices}": 1.0,
    "{family run|owner managed|long established}": 1.0,
}
# These have no effect.
SITES = "{near the station|on the high street|out of town|in rented premises|by the river}"
REGIONS = {"north": 1.0, "south": 1.0, "east": 0.8, "west": 1.25}


def policy(number: int, chance: random.Random) -> Row:
    trade, detail = chance.choice(list(TRADES)), chance.choice(list(DETAILS))
    region = chance.choice(list(REGIONS))
    staff = math.ceil(chance.lognormvariate(1.5, 0.8))
    years = round(min(chance.uniform(0.1, 4), 3), 2)
    rate = 0.2 * TRADES[trade] * DETAILS[detail] * REGIONS[region] * (staff / 5) ** 0.4
    claims = poisson(rate * years, chance)
    return {
        "policy_id": number,
        "business": worded(f"{trade} {SITES}, {detail}", chance).capitalize(),
        "region": region,
        "staff": staff,
        "years": years,
        "claims": claims,
        "paid": round(sum(chance.gammavariate(2, 1500) for _ in range(claims))),
    }


REQUESTS = {
    "billing": [
        "I was {charged|billed} {twice|too much|again} {for my order|this month|last week}",
        "{please send|I need|where is} {an invoice|a receipt|the VAT invoice} {|for my order}",
        "my {card|payment} {was declined|failed|did not go through} {|at checkout}",
        "the {discount|voucher|coupon} {was not applied|is missing from the total}",
        "there is a {fee|charge} on my {statement|card} that I {don't recognise|did not expect}",
    ],
    "delivery": [
        "my {parcel|package|order} {has not arrived|is late|never came|is a week overdue}",
        "{tracking|the courier} {says|shows} {delivered|in transit} but {nothing came|no sign}",
        "can you {change|correct} the {delivery|shipping} {address|date|slot}",
        "the {driver|courier} left {it|the box|my parcel} {in the rain|next door|outside}",
        "when will {my order|it|the kettle|the lamp} {ship|be dispatched|arrive}",
    ],
    "returns": [
        "I {want|would like|need} to {return|exchange|send back} the {jacket|lamp|kettle|shoes}",
        "the {lamp|kettle|mirror|chair} {arrived|came|is} {broken|cracked|faulty|scratched}",
        "you sent the wrong {size|colour|item|model}",
        "{still waiting for|when do I get|no sign of} {my|the} refund",
        "{please send|I lost|I can't print} the return label",
    ],
    "account": [
        "I {can't|cannot|am unable to} {log in|sign in} {|to the app|on the website}",
        "the password reset {link|email} {has expired|never came|does not work}",
        "{please|how do I} {close|delete|unlock} my {account|profile}",
        "{please|how do I} {change|update} my {email address|phone number|username}",
        "{please stop|I keep getting} {the newsletter|marketing emails|verification codes}",
    ],
}
TEAM_SIZES = [3, 4, 2, 1.5]
# Any team may get these.
VAGUE = [
    "there is a problem with my {order|purchase}",
    "{any news on|please look at|nobody answered} my {last message|earlier request}",
    "{can someone|please} {call me|help|get back to me}",
]


def ticket(number: int, chance: random.Random) -> Row:
    team, other = chance.choices(list(REQUESTS), TEAM_SIZES, k=2)
    requests = [chance.choice(VAGUE if chance.random() < 0.08 else REQUESTS[team])]
    if chance.random() < 0.2:
        requests.insert(chance.randrange(2), chance.choice(REQUESTS[other]))
    opening, closing = "{|||Hi,|Hello,|Good morning,}", "{||.|. Thanks|. Please help|!|. Urgent}"
    text = worded(f"{opening} {', and '.join(requests)}{closing}", chance)
    return {
        "ticket_id": number,
        "message": mistyped(text[0].upper() + text[1:], chance),
        "channel": chance.choices(["email", "chat", "form"], [3, 4 if team == "account" else 2, 1])[
            0
        ],
        # People send a few tickets to the wrong team.
        "team": other if chance.random() < 0.04 else team,
    }


# What is spoken of, what is said of it, and what that adds to the log odds of a better rating.
# Each topic, and `not`, also occurs where it has no effect, so a fit can tell them apart.
STAFF, VISIT, PLACE = "{doctor|nurse|receptionist}", "{visit|appointment}", "{room|building}"
OPINIONS = [
    (STAFF, "{thorough|reassuring}", 1.6),
    (STAFF, "{friendly|kind|helpful}", 1.3),
    (STAFF, "not {friendly|helpful}", -1.3),
    (STAFF, "{rude|dismissive}", -2.0),
    (VISIT, "{quick|punctual}", 1.0),
    (VISIT, "rushed", -1.2),
    (VISIT, "{cancelled|delayed}", -1.5),
    (PLACE, "{clean|comfortable}", 0.6),
    (PLACE, "{dirty|crowded}", -0.9),
]
FORMS = ["the {0} was {1}", "{0} was {1}", "{0}: {1}", "the {0} seemed {1}", "{1}"]
# These have no effect.
FACTS = [
    (STAFF, "{|not} {new|young|local}"),
    (VISIT, "{|not} {routine|online|urgent}"),
    (PLACE, "{|not} {new|upstairs|large}"),
]
ASIDES = "{I saw the doctor|I asked for the nurse|came by bus|for a vaccine|on Monday|on Friday}"
RATINGS = ["very poor", "poor", "fair", "good", "very good"]
THRESHOLDS = [-3.0, -1.6, -0.2, 1.5]
CLINICS = {"Central": 0.0, "Harbour": 0.5, "Parkside": 0.0, "Westgate": -0.5}


def answer(number: int, chance: random.Random) -> Row:
    opinions = chance.sample(OPINIONS, chance.choice([0, 1, 1, 1, 2, 2]))
    clinic, age = chance.choice(list(CLINICS)), chance.randint(18, 85)
    share = chance.random()
    feeling = sum(effect for *_, effect in opinions) + CLINICS[clinic] + 0.02 * (age - 50)
    feeling += math.log(share / (1 - share))
    remarks = [*opinions, *chance.sample(FACTS, chance.randint(0, 2))]
    patterns = [chance.choice(FORMS).format(topic, view) for topic, view, *_ in remarks]
    if not patterns or chance.random() < 0.3:
        patterns.append(ASIDES)
    chance.shuffle(patterns)
    sentences = [worded(it, chance) for it in patterns]
    return {
        "answer_id": number,
        "comment": mistyped(" ".join(f"{it[0].upper()}{it[1:]}." for it in sentences), chance),
        "clinic": clinic,
        "age": age,
        "rating": RATINGS[sum(feeling > it for it in THRESHOLDS)],
    }


def write(name: str, row: Callable[[int, random.Random], Row], count: int) -> None:
    chance = random.Random(0)
    rows = [row(number, chance) for number in range(1, count + 1)]
    with Path(__file__).with_name(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    write("policies.csv", policy, 4000)
    write("tickets.csv", ticket, 1200)
    write("survey.csv", answer, 1200)
