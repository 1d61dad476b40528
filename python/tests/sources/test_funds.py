"""Real ETFs and convertible bonds, under the exchange's rules."""

import shutil

import pandas as pd
from support import REPOSITORY, edit, imported, qlive


def replay_on_everything(folder, start, end):
    """The demo's model picks from every instrument in `folder / data`."""
    (folder / "export").mkdir()
    for name in ["conf.yaml", "features.json", "processors.json", "model.txt"]:
        shutil.copyfile(REPOSITORY / "examples/demo/run" / name, folder / "export" / name)
    edit(folder / "export/conf.yaml", "instruments: synthetic", "instruments: all")
    edit(folder / "export/conf.yaml", "start_time: 2025-02-17", f"start_time: {start}")
    edit(folder / "export/conf.yaml", "topk: 8", "topk: 14, hold_thresh: 30")
    flags = ["--data", folder / "data", "--rules", "exchange", "--start", start, "--end", end, "--out", folder / "out"]
    return qlive("replay", imported(folder / "export"), *flags)


def test_etfs_trade_through_a_split_of_five_for_one(funds, laptop_on, tmp_path):
    laptop = laptop_on(funds, "2022-01-28 18:00")
    laptop.run("data", "sync", "--source", "tdx", "--url", laptop.tdx.url, "--out", "data").succeeded()
    replay_on_everything(tmp_path, "2022-01-05", "2022-01-28").succeeded()
    positions = pd.read_csv(tmp_path / "out/positions.csv").set_index(["instrument", "date"]).amount
    assert positions["SH513100", "2022-01-14"] == 5 * positions["SH513100", "2022-01-12"]
    # Unbooked, that split would cost over 5% of the account.
    assert pd.read_csv(tmp_path / "out/report.csv")["return"].abs().max() < 0.025


def test_convertible_bonds_get_a_message(fixtures, tmp_path):
    qlive("data", "import", fixtures / "cn-funds/convertibles.csv", "--out", tmp_path / "data").succeeded()
    replay_on_everything(tmp_path, "2024-10-08", "2024-10-31").ended(2, "cannot be traded", "convertible bond")
