from programs import Result


def rate(per_second: float) -> str:
    return f"{per_second / 1e6:.3g}M/s" if per_second >= 1e6 else f"{per_second / 1e3:.3g}k/s"


def duration(micros: float) -> str:
    if micros >= 999_500:
        return f"{micros / 1e6:.3g} s"
    return f"{micros / 1e3:.3g} ms" if micros >= 999.5 else f"{micros:.3g} µs"


def percentiles(latencies: Result) -> str:
    return f"p50 {duration(latencies['p50_us'])}, p99 {duration(latencies['p99_us'])}"
