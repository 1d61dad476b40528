"""What is measured of qlive alone."""

from collections.abc import Callable

from commands import ALL_DAYS, command_scaling, copied, whole_market
from programs import Programs, Result
from units import duration, percentiles, rate


def spin(programs: Programs) -> str:
    both = programs.daemon("wire", "--spin")
    return f"`wire` with `engine.spin`: {percentiles(both['qlive'])}; the floor: {percentiles(both['floor'])}"


def public_feed(programs: Programs) -> str:
    return f"800 holdings, in replies of 500 and 300: {percentiles(programs.daemon('public-feed'))} for each"


def halt(programs: Programs) -> str:
    it = programs.daemon("halt")
    parts = [("in force", "in_force"), ("last cancel read", "cancelled"), ("answer, synced", "answered")]
    times = (f"{said}: {percentiles(it[key])}, at most {duration(it[key]['max_us'])}" for said, key in parts)
    return f"under {rate(it['quotes_per_second'])} quotes; {'; '.join(times)}"


def evening(programs: Programs) -> str:
    inputs = programs.export, copied(programs, 5400, ALL_DAYS)
    it, revised = programs.daemon("evening", *inputs), programs.daemon("evening", *inputs, "--revised")
    return (
        f"{duration(it['from_final_bar_seconds'] * 1e6)} from the final bar to a plan; "
        f"{duration(revised['from_final_bar_seconds'] * 1e6)} if one stock's history has changed; "
        f"{duration(it['from_history_seconds'] * 1e6)} for the first plan, which computes all {it['days']} days; "
        f"snapshots meanwhile: {percentiles(it['frames_meanwhile'])}; at most {it['most_mebibytes']:.0f} MiB"
    )


def intraday(programs: Programs) -> str:
    data = programs.scratch / "data-minutes"
    programs.kernel("copy", programs.data, "5400", "20", data, "--minute-days", "5")
    it = programs.daemon("intraday", programs.fixtures / "cn-minute/run", data)
    day, busy = it["day"], it["meanwhile"]
    memory = day["mebibytes_each_half_hour"]
    return (
        f"from a bar's close to its checked orders: {percentiles(day['to_orders'])}, which is "
        f"{day['to_orders']['p50_us'] / it['kernels']['p50_us']:.2f} times the kernels' {percentiles(it['kernels'])}; "
        f"{day['preparing_seconds']:.0f} s of CPU time before the open; "
        f"{day['bars']} bars and {day['orders']} orders in {day['journal_bytes'] / 1e6:.1f} MB of facts; "
        f"{min(memory):.0f} to {max(memory):.0f} MiB through the day, and at most {day['most_mebibytes']:.0f}; "
        f"at 20 snapshots a second, a snapshot takes at most {duration(busy['frames']['max_us'])} "
        f"and a kill switch {duration(busy['halts']['max_us'])}"
    )


def optimiser(programs: Programs) -> str:
    def times(names: int) -> str:
        result = programs.kernel("optimiser", str(names))
        estimate, solve = (duration(result[key] * 1e6) for key in ("estimate_seconds", "solve_seconds"))
        return f"{names:,} names take {estimate} for the risk model and {solve} to solve"

    return f"{times(800)}; {times(5400)}"


def idle(programs: Programs) -> str:
    return f"{programs.daemon('idle')['share_of_a_core']:.2%} of a core"


def soak(programs: Programs) -> str:
    it = programs.daemon("soak")
    memory = " ".join(f"{size:.0f}" for size in it["mebibytes_each_half_hour"])
    return (
        f"{it['snapshots']:,} snapshots in {it['processor_seconds']:.0f} s of processor time; MiB each half hour: "
        f"{memory}, at most {it['most_mebibytes']:.0f}; {it['tape_bytes'] / 1e6:,.0f} MB of tape, audited in "
        f"{it['audit_seconds']:.0f} s"
    )


def year(programs: Programs) -> str:
    it = programs.daemon("year")
    memory = " ".join(f"{size:.0f}" for size in it["mebibytes_each_month"])
    return (
        f"{it['days']} days and {it['orders']:,} orders in {it['seconds']:.0f} s; MiB at each month's end: {memory}; "
        f"at most {it['most_open_files']} open files; {it['tapes']} tapes and "
        f"{it['journal_bytes'] / 1e6:.0f} MB of journal"
    )


def restart(programs: Programs) -> str:
    it = programs.daemon("restart", programs.export, programs.data)
    return f"{duration(it['seconds'] * 1e6)} with {it['facts']:,} facts in {it['journal_bytes'] / 1e6:.0f} MB"


def scaling(programs: Programs) -> str:
    def growth(small: Result, large: Result) -> str:
        time, memory = 10 * small["per_second"] / large["per_second"], "process_mebibytes"
        return f"{time:.1f} times the time and {large[memory] / small[memory]:.1f} times the memory"

    def factors(instruments: int, days: int) -> Result:
        return programs.kernel("stream", programs.export, copied(programs, instruments, days))

    quotes = programs.kernel("quotes", "1", "100")
    return "ten times the work takes, " + "; ".join(
        [
            f"in quotes of more holdings, {growth(quotes, programs.kernel('quotes', '1', '1000'))}",
            f"of more instances, {growth(quotes, programs.kernel('quotes', '10', '100'))}",
            f"in factors of more instruments, {growth(factors(540, 1200), factors(5400, 1200))}",
            f"of more days, {growth(factors(540, 120), factors(540, 1200))}",
        ]
    )


FIGURES: dict[str, Callable[[Programs], str]] = {
    figure.__name__: figure
    for figure in (
        spin,
        public_feed,
        halt,
        evening,
        intraday,
        optimiser,
        idle,
        soak,
        year,
        restart,
        scaling,
        whole_market,
        command_scaling,
    )
}
