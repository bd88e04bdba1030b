"""The appliances that varied homes meter. Each function draws one make, then yields its runs."""

import numpy as np
from numpy.random import Generator

from timecsl.data.varied.shapes import Runs, about, log_uniform, ramp, steady, switched, ticks, wander

JOULES_TO_BOIL_A_LITRE = 395_000


def kettle(rng: Generator) -> Runs:
    is_british = rng.random() < 0.55
    watts = rng.normal(2780, 170) if is_british else rng.normal(2020, 230)
    usual_litres = rng.uniform(0.55, 1.3)
    while True:
        litres, now_w = np.clip(about(rng, usual_litres, 0.35), 0.25, 1.8), about(rng, watts, 0.015)
        phases = [ramp(litres * JOULES_TO_BOIL_A_LITRE / watts / 60, 1.01 * now_w, now_w)]
        if rng.random() < 0.15:  # forgotten, and boiled again
            phases += [steady(log_uniform(rng, 0.5, 15), 0), steady(rng.uniform(0.2, 0.9), now_w)]
        yield np.concatenate(phases)


def microwave(rng: Generator) -> Runs:
    watts, fan_w, droop = rng.normal(1330, 150), rng.uniform(20, 70), rng.uniform(0.03, 0.12)
    usual_minutes, period = log_uniform(rng, 0.9, 3.5), rng.uniform(0.25, 0.5)
    while True:
        duty = rng.uniform(0.2, 0.8) if rng.random() < 0.15 else 1.0
        phases = []
        for _ in range(min(rng.geometric(0.55), 5)):
            minutes = min(about(rng, usual_minutes, 0.8) / duty**0.7, 20)
            # The magnetron draws less as it warms.
            power = watts * (1 - droop * (1 - np.exp(-ramp(minutes, 0, minutes / 2.5))))
            if duty < 1:
                power *= switched(rng, minutes, duty * period, (1 - duty) * period, 0.01)
            phases += [np.maximum(power, fan_w), steady(log_uniform(rng, 0.1, 5), 0)]
        yield np.concatenate(phases)


def _dishwasher_programme(rng: Generator) -> list[tuple[str, float]]:
    """Stages and their minutes."""
    stages = [("fill", rng.uniform(1, 3))]
    if rng.random() < 0.55:
        stages += [("pump", rng.uniform(4, 18)), ("drain", 1), ("fill", 1.2)]
    stages += [("pump", log_uniform(rng, 0.5, 8)), ("heat", rng.uniform(7, 22))]
    for _ in range(rng.choice(4, p=[0.6, 0.24, 0.1, 0.06])):
        stages += [("pump", log_uniform(rng, 1.5, 18)), ("heat", log_uniform(rng, 1, 9))]
    stages += [("pump", log_uniform(rng, 6, 100)), ("drain", 1), ("fill", 1.2)]
    for _ in range(rng.choice(3, p=[0.15, 0.65, 0.2])):
        warmed = [("heat", rng.uniform(2, 8))] if rng.random() < 0.15 else []
        stages += [*warmed, ("pump", rng.uniform(3, 12)), ("drain", 1), ("fill", 1.2)]
    stages += [("pump", log_uniform(rng, 0.5, 5)), ("heat", rng.uniform(8, 21))]
    if rng.random() < 0.15:
        stages += [("pump", rng.uniform(1, 5)), ("heat", rng.uniform(1, 6))]
    stages += [("pump", log_uniform(rng, 0.3, 5)), ("drain", 1)]
    if rng.random() < 0.15:  # older machines dry with the element
        stages += [("dry", rng.uniform(1, 5)), ("heat", log_uniform(rng, 0.7, 5))] * rng.integers(1, 4)
    return [*stages, ("dry", rng.uniform(8, 45)), ("drain", 0.6)]


def dishwasher(rng: Generator) -> Runs:
    pump_w = log_uniform(rng, 25, 140)
    heater_w = rng.normal(2020, 170) if rng.random() < 0.85 else rng.uniform(1200, 2900)
    levels_w = {"fill": rng.uniform(2, 12), "drain": rng.uniform(15, 45), "dry": log_uniform(rng, 1, 15)}
    # Some machines feed their two spray arms in turn.
    swing, arm_minutes = rng.uniform(0.1, 0.45) * (rng.random() < 0.4), log_uniform(rng, 0.5, 4)
    programmes = [_dishwasher_programme(rng) for _ in range(rng.integers(1, 3))]
    while True:
        phases, now_w = [], about(rng, heater_w, 0.015)
        for stage, usual in programmes[rng.integers(len(programmes))]:
            minutes = about(rng, usual, 0.08)
            if stage in levels_w:
                phases.append(steady(minutes, levels_w[stage]))
                continue
            pump = pump_w * (1 - swing * switched(rng, minutes, arm_minutes, arm_minutes, 0.02))
            phases.append(pump + now_w if stage == "heat" else pump)
        run = np.concatenate(phases)
        yield run * wander(rng, len(run), 0.008, 3)


def washer(rng: Generator) -> Runs:
    heater_w = rng.normal(1980, 150) if rng.random() < 0.9 else rng.uniform(1400, 2600)
    motor_w, spin_w = log_uniform(rng, 55, 330), rng.uniform(260, 680)
    turn, rest, unevenness = rng.uniform(0.12, 0.5), rng.uniform(0.06, 0.25), rng.uniform(0.04, 0.25)
    usual_heat, usual_wash = log_uniform(rng, 7, 26), log_uniform(rng, 10, 70)
    eases_off = rng.random() < 0.2  # it nears its temperature in ever shorter bursts
    reheats, rinses, rinse_minutes = rng.choice([0, 0, 0.5, 1.5, 4]), rng.integers(2, 5), rng.uniform(3, 10)

    def tumble(minutes: float, watts: float) -> np.ndarray:
        turning = switched(rng, minutes, turn, rest)
        return 6 + watts * turning * wander(rng, len(turning), unevenness, 0.8)

    def spin(minutes: float, watts: float) -> list[np.ndarray]:
        stairs = np.sort(rng.uniform(0.4, 1.1, rng.integers(1, 4)))
        turning = np.concatenate([ramp(minutes / len(stairs), 1.1 * s * watts, s * watts) for s in stairs])
        balancing = tumble(log_uniform(rng, 0.5, 5), 0.6 * motor_w) + 25
        return [steady(rng.uniform(0.5, 1.5), 30), balancing, turning * wander(rng, len(turning), 0.1, 1)]

    while True:
        load_w, now_w = about(rng, motor_w, 0.15), about(rng, heater_w, 0.015)
        phases = [steady(rng.uniform(0.5, 3), 12), tumble(log_uniform(rng, 1, 14), load_w)]
        if rng.random() < 0.96:
            phases.append(tumble(np.clip(about(rng, usual_heat, 0.45), 2, 55), load_w) + now_w)
            for share in np.geomspace(1, 0.3, rng.integers(3, 9)) if eases_off else ():
                phases.append(tumble(about(rng, 1.2 / share, 0.4), load_w))
                phases.append(tumble(about(rng, 1.2 * share, 0.3), load_w) + now_w)
            for _ in range(rng.poisson(reheats * (not eases_off))):
                phases.append(tumble(log_uniform(rng, 0.7, 9), load_w))
                phases.append(tumble(log_uniform(rng, 0.4, 6 / max(reheats, 1.5) + 1), load_w) + now_w)
        phases.append(tumble(min(about(rng, usual_wash, 0.45), 130), about(rng, load_w, 0.15)))
        for _ in range(rinses):
            phases += spin(rng.uniform(0.5, 3.5), rng.uniform(0.45, 0.85) * spin_w)
            phases += [steady(rng.uniform(0.7, 2.5), 12), tumble(about(rng, rinse_minutes, 0.2), load_w)]
        phases += [*spin(rng.uniform(3, 11), spin_w), tumble(rng.uniform(0.5, 3), 0.4 * load_w)]
        yield np.concatenate(phases)


def fridge(rng: Generator) -> Runs:
    """A fridge or a freezer. Each run includes the pause that follows it."""
    has_inverter = rng.random() < 0.15
    watts = rng.uniform(30, 70) if has_inverter else np.clip(about(rng, 88, 0.3), 40, 200)
    on = log_uniform(rng, 35, 150) if has_inverter else log_uniform(rng, 8, 45)
    off = np.clip(on * log_uniform(rng, 0.2, 1) if has_inverter else on * log_uniform(rng, 0.7, 3.5), 9, 100)
    excess, settling = rng.uniform(0.03, 0.4), log_uniform(rng, 0.7, 10)
    inrush_w, irregularity = rng.uniform(0, 1000) * (not has_inverter), rng.uniform(0.03, 0.25)
    defrost_w = rng.uniform(120, 320) * (rng.random() < 0.4)
    while True:
        minutes = about(rng, on, irregularity) * (rng.uniform(1.5, 3) if rng.random() < 0.08 else 1)
        phases = []
        if defrost_w and rng.random() < (on + off) / 1400:
            phases += [steady(rng.uniform(10, 25), defrost_w), steady(rng.uniform(3, 8), 0)]
            minutes *= 2
        cooling = watts * (1 + excess * np.exp(-ramp(minutes, 0, minutes / settling)))
        cooling[0] += inrush_w * rng.random() ** 3
        cooling *= wander(rng, ticks(minutes), 0.012, 4)
        yield np.concatenate([*phases, cooling, steady(about(rng, off, irregularity), 0)])
