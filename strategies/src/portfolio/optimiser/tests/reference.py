"""Solves the optimiser's problems as docs/optimiser.md states them. It reads and writes a JSON list.

It shares no method with qlive. The variables are the weights, the covariance is dense, the least breach is found first
and then imposed, and the solvers are HiGHS and SCS.
"""

import json
import sys

import cvxpy as cp
import numpy as np


def bounds(case, benchmark):
    """Yields rows that pick names, with the least and the most that each row's weights may add up to."""
    count = len(benchmark)
    names = np.eye(count)
    industries = np.array([np.array(case["industries"]) == name for name in sorted(set(case["industries"]))], float)
    yield names, None, np.array(case["eligible"]) * case["max_weight"]
    yield np.ones((1, count)), case["min_invested"], case["max_invested"]
    for rows, active in [(names, case["max_active_weight"]), (industries, case["max_industry_active_weight"])]:
        if active is not None:
            yield rows, rows @ benchmark - active, rows @ benchmark + active
    if case["max_industry_weight"] is not None:
        yield industries, None, case["max_industry_weight"]
    for members, most in case["groups"]:
        yield names[members].sum(axis=0, keepdims=True), None, most


def solve(case):
    held = np.array(case["held"])
    benchmark = np.array(case["benchmark"] or case["eligible"], float)
    benchmark *= case["max_invested"] / benchmark.sum()
    weights = cp.Variable(len(held), nonneg=True)
    trades = weights - held
    constraints = [trades <= np.array(case["max_buys"]), -trades <= np.array(case["max_sells"])]
    if case["max_turnover"] is not None:
        constraints.append(cp.norm1(trades) <= case["max_turnover"])
    breach, met = 0, []
    for rows, least, most in bounds(case, benchmark):
        constraints.append(rows @ weights <= np.maximum(most, rows @ held))
        breach += 4 * cp.sum(cp.pos(rows @ weights - most))
        met.append(rows @ weights <= most)
        if least is not None:
            breach += cp.sum(cp.pos(least - rows @ weights))
            met.append(rows @ weights >= least)
    least_breach = cp.Problem(cp.Minimize(breach), constraints).solve(solver=cp.HIGHS)
    constraints += met if least_breach < 1e-9 else [breach <= least_breach + 1e-9]

    exposures = np.array(case["exposures"])
    covariance = exposures @ exposures.T + np.diag(case["specific_variances"])
    variance = cp.quad_form(weights - benchmark if case["is_risk_active"] else weights, cp.psd_wrap(covariance))
    cost = np.array(case["buy_costs"]) @ cp.pos(trades) + np.array(case["sell_costs"]) @ cp.neg(trades)
    gain = np.array(case["expected_returns"]) @ weights - cost / case["holding_days"]
    objective = gain - case["risk_aversion"] / 2 * variance
    problem = cp.Problem(cp.Maximize(100 * objective), constraints)
    problem.solve(solver=cp.SCS, eps=1e-9)
    assert problem.status == cp.OPTIMAL, problem.status
    return {"weights": weights.value.tolist(), "objective": objective.value}


# cvxpy multiplies infinite bounds by zero while it simplifies, and numpy would warn of each.
np.seterr(invalid="ignore")
json.dump([solve(case) for case in json.load(sys.stdin)], sys.stdout)
