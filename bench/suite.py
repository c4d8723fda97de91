"""Scores sprintnn and its peers on real tables, and draws their error against their time.

    python bench/suite.py run FOLDER catboost|lightgbm|quick|thorough [TABLE...] >> bench/suite_results.csv
    python bench/suite.py draw

FOLDER has a CSV file for each table, with the target last, and manifest.tsv with the columns name, task
(binary, multiclass or regression) and categorical_integer_columns. A shuffled fifth of the rows is the test.
The error is 1 - AUC for two classes, the log loss for more, and the RMSE for numbers. The time covers
training and predicting, and for sprintnn the files of both commands too.
"""

import argparse
import csv
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import log_loss, roc_auc_score

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Table:
    name: str
    task: str
    coded: list[str]  # The categories that are written as numbers.
    features: Any
    targets: NDArray[Any]  # Numbers, or the indices of classes.

    @property
    def training_rows(self) -> int:
        return len(self.targets) * 4 // 5

    def error(self, predicted: NDArray[Any]) -> float:
        truth = self.targets[self.training_rows :]
        if self.task == "regression":
            return float(np.sqrt(np.mean((predicted.ravel() - truth) ** 2)))
        if self.task == "binary":
            return float(1 - roc_auc_score(truth, predicted[:, 1]))
        shares = predicted.astype(float).clip(1e-7)
        return float(log_loss(truth, shares / shares.sum(1, keepdims=True), labels=range(shares.shape[1])))


def read_tables(folder: Path, names: list[str], seed: int) -> Iterator[Table]:
    for row in csv.DictReader((folder / "manifest.tsv").read_text().splitlines(), delimiter="\t"):
        if names and row["name"] not in names:
            continue
        rows = pd.read_csv(next(folder.glob(row["name"] + ".csv*")), keep_default_na=False, na_values=[""])
        rows = rows.iloc[np.random.RandomState(seed).permutation(len(rows))].reset_index(drop=True)
        last = rows.pop(rows.columns[-1])
        targets = last.to_numpy(float) if row["task"] == "regression" else pd.factorize(last, sort=True)[0]
        coded = [name for name in row["categorical_integer_columns"].split(",") if name]
        yield Table(row["name"], row["task"], coded, rows, targets)


def predict_with_trees(library: str, table: Table) -> NDArray[Any]:
    rows = table.features.copy()
    is_category = [name in table.coded or not pd.api.types.is_numeric_dtype(rows[name]) for name in rows]
    rows.columns = [f"c{i}" for i in range(rows.shape[1])]
    categories = list(rows.columns[is_category])
    for name in categories:
        rows[name] = pd.Categorical(pd.factorize(rows[name])[0] + 1)
    regression = table.task == "regression"
    if library == "catboost":
        import catboost

        kind = catboost.CatBoostRegressor if regression else catboost.CatBoostClassifier
        model = kind(cat_features=categories, verbose=0, allow_writing_files=False)
    else:
        import lightgbm

        model = (lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier)(verbose=-1)
    cut = table.training_rows
    model.fit(rows[:cut], table.targets[:cut])
    return np.asarray((model.predict if regression else model.predict_proba)(rows[cut:]))


def predict_with_sprintnn(command: Path, effort: str, table: Table) -> NDArray[Any]:
    regression = table.task == "regression"
    cut = table.training_rows
    goals = table.targets[:cut] if regression else [f"k{k}" for k in table.targets[:cut]]
    flags = ["--effort", effort, "--task", "regress" if regression else "classify"]
    if table.coded:
        flags += ["--categorical", ",".join(table.coded)]
    with tempfile.TemporaryDirectory() as folder:
        train, test, model, scores = (f"{folder}/{name}" for name in ("a.csv", "b.csv", "model", "c.csv"))
        table.features[:cut].assign(goal=goals).to_csv(train, index=False)
        table.features[cut:].to_csv(test, index=False)
        subprocess.run([command, "train", train, "-o", model, *flags], check=True, capture_output=True)
        subprocess.run([command, "predict", model, test, "--scores", "-o", scores, "-q"], check=True)
        columns = ["goal"] if regression else [f"k{k}" for k in range(table.targets.max() + 1)]
        return np.asarray(pd.read_csv(scores)[columns])


def run(arguments: argparse.Namespace) -> None:
    for table in read_tables(arguments.folder, arguments.tables, arguments.seed):
        start = time.perf_counter()
        if arguments.method in ("quick", "thorough"):
            predicted = predict_with_sprintnn(arguments.command, arguments.method, table)
        else:
            predicted = predict_with_trees(arguments.method, table)
        seconds = time.perf_counter() - start
        print(f"{arguments.method},{table.name},{table.error(predicted):.5g},{seconds:.1f}", flush=True)


def draw(_: argparse.Namespace) -> None:
    """Prints the table of docs/performance.md, and rewrites its chart."""
    import matplotlib.pyplot as plt

    results = pd.read_csv(ROOT / "bench/suite_results.csv")
    errors = results.pivot(index="table", columns="method", values="error")
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sprintnn"})
    figure, axes = plt.subplots(figsize=(6.4, 3.2), layout="constrained")
    names = {"catboost": "CatBoost", "lightgbm": "LightGBM"}
    print("| Method | Error | Tables won | Worst | Seconds for all |\n|---|---|---|---|---|")
    for method, seconds in results.groupby("method")["seconds"].sum().items():
        shares = errors[method] / errors["catboost"]
        mean = float(np.exp(np.log(shares).mean()))
        name = names.get(method, f"sprintnn, {method}")
        print(f"| {name} | {mean:.3f} | {(shares < 1).sum()} | {shares.max():.2f} | {seconds:.0f} |")
        axes.scatter(seconds, mean, color="grey" if method in names else "tab:blue")
        on_gpu = method == "thorough"
        label = f"{name}, {'GPU' if on_gpu else 'two cores'}"
        axes.annotate(
            label, (seconds, mean), xytext=(0, -14 if on_gpu else 7), textcoords="offset points", ha="center"
        )
    axes.set(
        xscale="log", xlabel=f"Seconds for all {len(errors)} tables", ylabel="Error as a share of CatBoost's"
    )
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.2, 0.2)
    figure.savefig(ROOT / "docs/images/tables.svg", metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    verbs = parser.add_subparsers(required=True)
    running = verbs.add_parser("run")
    running.add_argument("folder", type=Path)
    running.add_argument("method", choices=["catboost", "lightgbm", "quick", "thorough"])
    running.add_argument("tables", nargs="*")
    running.add_argument("--seed", type=int, default=0, help="of the split")
    running.add_argument("--command", type=Path, default=ROOT / "build/sprintnn")
    running.set_defaults(verb=run)
    verbs.add_parser("draw").set_defaults(verb=draw)
    arguments = parser.parse_args()
    arguments.verb(arguments)


if __name__ == "__main__":
    main()
