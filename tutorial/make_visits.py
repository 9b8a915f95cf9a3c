"""Makes visits.csv, the invented data of study.py: eight weeks of an emergency department."""

from pathlib import Path

import numpy as np
import pandas as pd

DAYS = 56
ARRIVALS_AN_HOUR = np.repeat([1.2, 1.0, 3.6, 4.4, 4.2, 2.6], 4)
TRIAGE = pd.DataFrame(
    {"share": [0.5, 0.38, 0.12], "doctor_minutes": [20, 35, 60], "admitted": [0.05, 0.35, 0.8]},
    index=["minor", "urgent", "critical"],
)


def visits():
    rng = np.random.default_rng(1)
    hours = np.repeat(np.arange(24 * DAYS), rng.poisson(np.tile(ARRIVALS_AN_HOUR, DAYS)))
    minutes = np.sort(60 * hours + rng.integers(60, size=len(hours)))
    kinds = TRIAGE.loc[rng.choice(TRIAGE.index, len(hours), p=TRIAGE.share)]
    is_admitted = rng.random(len(hours)) < kinds.admitted.to_numpy()
    columns = {
        "arrived": pd.Timestamp("2026-09-07") + pd.to_timedelta(minutes, unit="min"),
        "triage": kinds.index,
        "doctor_minutes": rng.gamma(4, kinds.doctor_minutes / 4).round().astype(int),
        "ward_hours": is_admitted * rng.lognormal(3.3, 0.7, len(hours)).round().astype(int),
    }
    return pd.DataFrame(columns)


if __name__ == "__main__":
    path = Path(__file__).with_name("visits.csv")
    visits().to_csv(path, index=False, date_format="%Y-%m-%d %H:%M", lineterminator="\n")
