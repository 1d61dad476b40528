"""Trains, exports and proves a tiny run of each network of Qlib's benchmarks, for the table in docs/models.md.

It takes too long for the test suite: QLIVE_BINARY=... benchmark_models.py OUT [NAME...]
"""

import os
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import research_runs
from model_runs import prepare_qlib, run_here, sequence_loader, without
from research_runs import EPOCH, FIT, PERIOD, ROBUST, SEGMENTS, handler, model, part, workflow
from support import parity, qlive

from qlive._export import cli as export_cli
from qlive._nightly import cli as nightly_cli

STEPS = 8
FEW = ["SH609900", "SH609901", "SH609906", "SH609912", "SH609937", "SH689905"]
NEW_LISTING = "SH609937"
SMALL = EPOCH | {"hidden_size": 8}
BY_DAY = without(EPOCH, "batch_size")
ATTENTION = EPOCH | {"d_feat": 6, "d_model": 8}


def flat(path, data_handler=None, segments=SEGMENTS, **settings):
    data_handler = data_handler or handler(sequence_loader(STEPS))
    return model(path, **settings), part("qlib.data.dataset.DatasetH", handler=data_handler, segments=segments)


def sequence(path, steps=STEPS, **settings):
    rows = handler(sequence_loader(1))
    dataset = part("qlib.data.dataset.TSDatasetH", handler=rows, segments=SEGMENTS, step_len=steps)
    return model(path, **settings | {"d_feat": 6, "n_jobs": 0}), dataset


def tra():
    backbone = {"input_size": 6, "hidden_size": 8, "num_layers": 1, "rnn_arch": "LSTM", "use_attn": True}
    router = {"num_states": 3, "hidden_size": 8, "rnn_arch": "LSTM", "src_info": "LR_TPE"}
    settings = {"n_epochs": 1, "seed": 1, "lamb": 1.0, "pretrain": True, "transport_method": "router"}
    # A stock that joined during the test would be given the last rows of another, which is look-ahead.
    rows = handler(sequence_loader(1), instruments=[stock for stock in FEW if stock != NEW_LISTING])
    rows["kwargs"]["learn_processors"] = [{"class": "CSRankNorm", "kwargs": {"fields_group": "label"}}]
    rows["kwargs"]["learn_processors"].append({"class": "Fillna", "kwargs": {"fields_group": "label"}})
    shape = {"seq_len": STEPS, "horizon": 2, "num_states": 3, "batch_size": 64, "drop_last": True}
    dataset = part("qlib.contrib.data.dataset.MTSDatasetH", handler=rows, segments=SEGMENTS, **shape)
    return model("pytorch_tra.TRAModel", model_config=backbone, tra_config=router, **settings), dataset


def tasks():
    alpha360 = part(
        "qlib.contrib.data.handler.Alpha360", **PERIOD | {"instruments": FEW}, **FIT, infer_processors=ROBUST
    )
    labels = sequence_loader(STEPS)
    labels["kwargs"]["config"]["label"] = [[f"Ref($close,-{day})/Ref($close,-1)-1" for day in (2, 3)], ["L0", "L1"]]
    tcts = {"input_dim": 6 * STEPS, "output_dim": 2, "steps": 1, "lowest_valid_performance": 1e9}
    pretraining = SEGMENTS | {"pretrain": SEGMENTS["train"], "pretrain_validation": SEGMENTS["valid"]}
    tabnet = {"d_feat": 6 * STEPS, "out_dim": 8, "n_d": 8, "n_a": 8, "n_steps": 2, "pretrain_n_epochs": 1}
    concepts = {"stock2concept": "concepts.npy", "stock_index": "stocks.npy", "metric": "ic"}
    return {
        "ADARNN": flat("pytorch_adarnn.ADARNN", alpha360, **SMALL | {"metric": "mse"}),
        "ADD": flat("pytorch_add.ADD", **SMALL | {"metric": "ic"}),
        "ALSTM": flat("pytorch_alstm.ALSTM", **SMALL),
        "ALSTM_ts": sequence("pytorch_alstm_ts.ALSTM", **SMALL),
        "GATs": flat("pytorch_gats.GATs", **BY_DAY),
        "GATs_ts": sequence("pytorch_gats_ts.GATs", **BY_DAY),
        "HIST": flat("pytorch_hist.HIST", **BY_DAY | concepts),
        "IGMTF": flat("pytorch_igmtf.IGMTF", **BY_DAY | {"metric": "ic"}),
        "KRNN": flat("pytorch_krnn.KRNN", cnn_dim=8, rnn_dim=8, rnn_dups=2, **EPOCH),
        "LSTM": flat("pytorch_lstm.LSTM", **SMALL),
        "LSTM_ts": sequence("pytorch_lstm_ts.LSTM", **SMALL),
        "Localformer": flat("pytorch_localformer.LocalformerModel", **ATTENTION),
        "Localformer_ts": sequence("pytorch_localformer_ts.LocalformerModel", **ATTENTION),
        "SFM": flat("pytorch_sfm.SFM", output_dim=4, freq_dim=4, **SMALL),
        "Sandwich": flat("pytorch_sandwich.Sandwich", cnn_dim_1=8, cnn_dim_2=8, rnn_dups=2, **EPOCH),
        "TCN": flat("pytorch_tcn.TCN", n_chans=8, kernel_size=3, **EPOCH),
        # Its `predict` swaps the days and the features, so it runs only with as many of each, as in the benchmark.
        "TCN_ts": sequence("pytorch_tcn_ts.TCN", steps=6, n_chans=8, kernel_size=3, **EPOCH),
        "TCTS": flat("pytorch_tcts.TCTS", handler(labels), **SMALL | tcts),
        "TRA": tra(),
        "TabNet": flat("pytorch_tabnet.TabnetModel", None, pretraining, **EPOCH | tabnet),
        "Transformer": flat("pytorch_transformer.TransformerModel", **ATTENTION),
        "Transformer_ts": sequence("pytorch_transformer_ts.TransformerModel", **ATTENTION),
    }


def write_concepts(market):
    """HIST downloads a table of concepts unless it finds one."""
    stocks = sorted({line.split()[0] for line in (market / "instruments/index.txt").read_text().splitlines()})
    np.save("stocks.npy", {stock: number for number, stock in enumerate(stocks)})
    np.save("concepts.npy", np.random.default_rng(1).integers(0, 2, (len(stocks), 5)))


def trial(name, market, folder):
    config = workflow("linear", market)
    config["task"]["model"], config["task"]["dataset"] = tasks()[name]
    write_concepts(market)
    run_here(name, config)
    export = [str(folder), "--out", str(folder / "export")]
    is_native = export_cli.main(export) == 0
    if not is_native and export_cli.main([*export, "--score-table"]):
        return "no export"
    verdict = parity(folder / "export", market)
    outcome = f"{'native' if is_native else 'nightly'}, parity {verdict['pass']}, {verdict['kind']}"
    if is_native:
        return outcome
    evening = ["--tables", "tables", "--data", str(market), "--rehearse", "--day", "2026-09-01"]
    return f"{outcome}, the evening's exit code {nightly_cli.main(['export-bundle', *evening])}"


def main(out, names):
    prepare_qlib()
    market = out / "data"
    if not market.exists():
        qlive("data", "synthetic", "--out", market).succeeded()
        research_runs.add_index(market)
    for name in names:
        (out / name).mkdir()
        os.chdir(out / name)
        with Path("log").open("w") as log, redirect_stdout(log), redirect_stderr(log):
            try:
                outcome = trial(name, market, out / name)
            except Exception:
                traceback.print_exc()
                outcome = "failed"
        print(f"{name}: {outcome}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or list(tasks()))
