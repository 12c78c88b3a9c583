"""The README's plot: with labels that come late, how much more loss the usual choices serve than passonce does."""

import numpy as np

from benchmarks import report, streams

USE = "1,000 rows late"
TITLES = {
    "flights_stream": "flight delays",
    "elec2": "electricity prices",
    "noaa_weather": "rain",
    "traffic_stream": "road traffic",
    "bike_sharing": "bike rentals",
}
PEERS = {"LightGBM, refitted": "LightGBM, refitted every 5,000 rows", "Vowpal Wabbit": "Vowpal Wabbit, by default"}
WIDEST = 45  # percent; a longer bar is cut short


def main() -> None:
    folder, excess = report.parser(__doc__, needs_data=True).parse_args().data, []
    for name in TITLES:
        data = streams.load(name, folder)
        losses = streams.losses(name, data, streams.uses(data.train.rows)[USE], ["auto"])
        power = 0.5 if data.kind == "regression" else 1
        excess.append([100 * ((losses[peer] / losses["auto"]) ** power - 1) for peer in PEERS])
    with report.plot("late_labels", figsize=(7, 3)) as axes:
        for at, (label, percents) in enumerate(zip(PEERS.values(), np.transpose(excess))):
            bars = axes.barh(np.arange(len(TITLES)) + 0.38 * (at - 0.5), percents.clip(max=WIDEST), 0.36, label=label)
            axes.bar_label(bars, [f"{each:+.0f}%{' →' * int(each > WIDEST)}" for each in percents], padding=3)
        axes.axvline(0, color="black")
        axes.set_yticks(range(len(TITLES)), TITLES.values())
        axes.set(xlim=(-7, WIDEST + 8), ylim=(len(TITLES) - 0.4, -0.6), axisbelow=True)
        axes.set_xlabel("% more log loss than passonce (for the last two, RMSE), with labels 1,000 rows late")
        axes.grid(axis="y", visible=False)
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)


if __name__ == "__main__":
    main()
