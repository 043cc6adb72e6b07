"""Score the GAM's defaults on held-out rows, and print the tables of docs/gam.md.

uv run benches/accuracy_gam.py
"""

import numpy as np
import polars as pl

import lexigam as lx
from harness import DATA


def read(name: str, *splits: str) -> list[pl.DataFrame]:
    return [pl.read_parquet(DATA / name / f"{split}.parquet") for split in splits]


def coverage(model: lx.TextGAM, rows: pl.DataFrame, target: str) -> str:
    y, shares = rows[target].to_numpy(), []
    for width in (0.5, 0.8, 0.95):
        low, high = model.prediction_intervals(rows, width).T
        shares.append(f"{np.mean((low <= y) & (y <= high)):.1%}")
    return "50, 80 and 95% prediction intervals cover " + ", ".join(shares)


def main() -> None:
    vectors = lx.WordVectors.from_pretrained()
    train, test = read("lgpif", "train", "validation")
    models = [
        lx.TextGAM("description", vectors, log_target=True, random_state=seed).fit(train, "loss")
        for seed in range(5)
    ]
    error = np.mean([model.evaluate(test, "loss")["deviance"] for model in models])
    print(f"claims, log loss: squared error {error:.4f}, words {[len(it.words_) for it in models]}")
    print(" ", coverage(models[0], test, "loss"))

    model = lx.TextGAM("description", vectors, family="gamma").fit(train, "loss")
    scores = model.evaluate(test, "loss")
    print(
        f"claims, gamma: deviance {scores['deviance']:.3f} against {scores['null_deviance']:.3f}, "
        f"{len(model.words_)} words"
    )
    print(" ", coverage(model, test, "loss"))

    model = lx.TextGAM("description", vectors, family="multinomial").fit(train, "peril")
    print(f"claims, peril: accuracy {model.score(test, 'peril'):.4f}, {len(model.words_)} words")

    train, test = read("wine", "train", "test")
    model = lx.TextGAM("description", vectors).fit(train, "points")
    print(f"wine: R2 {model.score(test, 'points'):.4f}, {len(model.words_)} words")
    print(" ", coverage(model, test, "points"))

    train, test = read("gamsim", "train", "test")
    numeric = lx.ThreeStageGAM().fit(train.drop("y"), train["y"])
    print(
        f"gamsim: squared error {numeric.evaluate(test, test['y'])['deviance']:.4f}, "
        f"{len(numeric.selected_)} columns"
    )


if __name__ == "__main__":
    main()
