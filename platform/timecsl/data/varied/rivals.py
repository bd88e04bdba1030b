"""Loads that a model must leave alone. Each function draws one make, then yields its runs."""

import numpy as np
from numpy.random import Generator

from timecsl.data.varied.shapes import Runs, about, log_uniform, overlaid, ramp, steady, switched, wander


def oven(rng: Generator) -> Runs:
    watts, fan_w = np.clip(about(rng, 2200, 0.17), 1100, 3600), rng.uniform(0, 80)
    is_sluggish = rng.random() < 0.5  # its few long bursts resemble a dishwasher's
    on = rng.uniform(2.2, 7) if is_sluggish else log_uniform(rng, 0.35, 2.5)
    preheat = log_uniform(rng, 10, 30) if is_sluggish else log_uniform(rng, 5, 16)
    holding = rng.uniform(0.5, 0.8) if rng.random() < 0.2 else 1.0  # a second element only preheats
    grill_w = rng.uniform(1200, 2900)
    while True:
        if rng.random() < 0.12:
            cycling = grill_w * switched(rng, log_uniform(rng, 1, 20), 2 * on, 0.7 * on)
            yield np.concatenate([steady(rng.uniform(4, 16), grill_w), cycling]) + fan_w
            continue
        off = on * (log_uniform(rng, 0.35, 1.8) if is_sluggish else log_uniform(rng, 0.8, 3.5))
        phases = [ramp(about(rng, preheat, 0.25), 1.02 * watts, watts)]
        for _ in range(rng.choice([1, 1, 1, 2, 3])):  # an opened door is followed by a longer burst
            phases.append(holding * watts * switched(rng, log_uniform(rng, 5, 55), on, off, 0.2))
            phases.append(steady(on * rng.uniform(1, 2.5), holding * watts))
        yield np.concatenate([*phases[:-1], steady(log_uniform(rng, 0.5, 20), 0)]) + fan_w


def hob(rng: Generator) -> Runs:
    rings_w, is_induction = rng.uniform(900, 2300, 4), rng.random() < 0.3
    period = log_uniform(rng, 0.3, 1.5)
    while True:
        total = np.zeros(1)
        for watts in rng.permutation(rings_w)[: rng.choice([1, 1, 2, 2, 3])]:
            full = log_uniform(rng, 2, 12)
            phases = [steady(full, watts) if is_induction else watts * (1 - switched(rng, full, 0.2, 2, 0.5))]
            for duty in rng.uniform(0.12, 0.7, rng.integers(1, 4)):
                minutes = log_uniform(rng, 2, 22)
                regulated = watts * switched(rng, minutes, duty * period, (1 - duty) * period, 0.08)
                phases.append(steady(minutes, duty * watts) if is_induction else regulated)
            total = overlaid(total, np.concatenate(phases), rng.uniform(0, 18))
        yield total


def dryer(rng: Generator) -> Runs:
    has_heat_pump = rng.random() < 0.3
    watts, motor_w = rng.uniform(1100, 2700), rng.uniform(80, 280)
    on, low = log_uniform(rng, 0.8, 10), rng.uniform(0.4, 0.6) * (rng.random() < 0.35)
    reversing = log_uniform(rng, 1.5, 8) if rng.random() < 0.5 else 1000
    while True:
        if has_heat_pump:
            heat = np.concatenate(
                [ramp(rng.uniform(20, 50), 0.1, 0.28), ramp(rng.uniform(30, 130), 0.28, 0.25)]
            )
        else:
            cycling = switched(rng, log_uniform(rng, 4, 70), on, on * log_uniform(rng, 0.2, 1.2), 0.3)
            heat = np.concatenate([steady(log_uniform(rng, 8, 70), 1), np.maximum(cycling, low)])
        run = np.concatenate([watts * heat, steady(rng.uniform(4, 12), 0)]) + motor_w
        pauses = switched(rng, len(run) / 9, 0.15, reversing, 0.03)[: len(run)]
        yield run * (1 - pauses) * wander(rng, len(run), 0.012, 2)


def water_heater(rng: Generator) -> Runs:
    """A tank that is heated through, and then topped up until it is switched off."""
    watts = rng.normal(2900, 170) if rng.random() < 0.6 else rng.uniform(1100, 2600)
    top_up, pause = log_uniform(rng, 3, 14), log_uniform(rng, 25, 200)
    while True:
        kept_hot = switched(rng, log_uniform(rng, 10, 500), top_up, pause, 0.2)
        run = np.concatenate([steady(log_uniform(rng, 15, 160), 1), kept_hot])
        yield watts * run * wander(rng, len(run), 0.008, 5)


def shower(rng: Generator) -> Runs:
    """An electric shower, an instantaneous heater or a shower's pump."""
    watts = rng.choice(
        [rng.uniform(6800, 10500), rng.uniform(4000, 18000), rng.uniform(150, 600)], p=[0.6, 0.15, 0.25]
    )
    while True:
        run = steady(np.clip(about(rng, 6, 0.55), 0.7, 25), watts * rng.choice([1, 0.55], p=[0.9, 0.1]))
        yield run * wander(rng, len(run), 0.015, 2)


def heat_pump(rng: Generator) -> Runs:
    watts, modulates, on = log_uniform(rng, 500, 3000), rng.random() < 0.6, log_uniform(rng, 10, 70)
    while True:
        minutes = log_uniform(rng, 60, 700)
        running = 1 - switched(rng, minutes, 5 if modulates else on * rng.uniform(0.5, 2), on, 0.2)
        yield 40 + watts * running * wander(rng, len(running), 0.3 if modulates else 0.04, 20)


def car_charger(rng: Generator) -> Runs:
    watts = about(rng, rng.choice([1850, 2300, 3600, 7200, 11000], p=[0.05, 0.2, 0.25, 0.4, 0.1]), 0.03)
    while True:
        charging = steady(np.clip(60_000 * log_uniform(rng, 3, 35) / watts, 35, 600), watts)
        run = np.concatenate([charging, ramp(log_uniform(rng, 0.2, 50), watts, 0.1 * watts)])
        yield run * wander(rng, len(run), 0.006, 5)


def room_heater(rng: Generator) -> Runs:
    watts, on = log_uniform(rng, 450, 2800), log_uniform(rng, 0.7, 14)
    while True:
        held = switched(rng, log_uniform(rng, 3, 260), on, on * log_uniform(rng, 0.4, 3), 0.1)
        yield watts * np.concatenate([steady(log_uniform(rng, 6, 90), 1), held])


def plain_heater(rng: Generator) -> Runs:
    """A grill, a fan heater or a small tank: one block, like a cycle's heating without the cycle."""
    watts, usual = rng.uniform(700, 3100), log_uniform(rng, 8, 25)
    while True:
        run = steady(np.clip(about(rng, usual, 0.45), 6, 60), watts)
        yield run * wander(rng, len(run), 0.01, 3)


def toaster(rng: Generator) -> Runs:
    watts, minutes = rng.uniform(700, 1100), rng.uniform(1.6, 3.4)
    has_four_slots = rng.random() < 0.3
    while True:
        run = steady(about(rng, minutes, 0.15), watts)
        if rng.random() < 0.3:
            run = overlaid(
                run, 0.99 * run, rng.uniform(0, 0.3) if has_four_slots else minutes + rng.uniform(1, 3)
            )
        yield run


def coffee_machine(rng: Generator) -> Runs:
    watts, has_filter = rng.uniform(800, 1500), rng.random() < 0.4
    while True:
        heating = steady(rng.uniform(4, 10) if has_filter else rng.uniform(0.4, 1.3), watts)
        kept_warm = watts * switched(rng, log_uniform(rng, 1, 40), 0.12, rng.uniform(0.8, 2.5), 0.3)
        yield np.concatenate([heating, kept_warm])


def iron(rng: Generator) -> Runs:
    """Or anything else with a quick thermostat, such as a fryer or a sandwich press."""
    watts, on = rng.uniform(900, 2500), log_uniform(rng, 0.15, 1.2)
    while True:
        held = switched(rng, log_uniform(rng, 4, 70), on, on * rng.uniform(0.8, 4), 0.45)
        yield watts * np.concatenate([steady(on * rng.uniform(2, 5), 1), held])


def hand_tool(rng: Generator) -> Runs:
    """A vacuum cleaner, a hair dryer or a mower."""
    watts, usual = log_uniform(rng, 450, 2000), log_uniform(rng, 2, 16)
    while True:
        running = 1 - switched(rng, about(rng, usual, 0.6), 0.6, 3, 0.8)
        yield watts * running * wander(rng, len(running), 0.06, 1)


def boiler(rng: Generator) -> Runs:
    """The pump and fan of gas heating."""
    pump_w, fan_w, on = rng.uniform(25, 100), rng.uniform(10, 70), log_uniform(rng, 2, 25)
    while True:
        yield pump_w + fan_w * switched(rng, log_uniform(rng, 8, 260), on, on * rng.uniform(0.4, 2), 0.3)


def lights(rng: Generator) -> Runs:
    lamps_w = rng.lognormal(np.log(log_uniform(rng, 12, 80)), 0.8, 8).clip(max=500)
    while True:
        yield steady(log_uniform(rng, 1, 260), rng.choice(lamps_w))


def electronics(rng: Generator) -> Runs:
    """A television or a computer, whose flicker resembles a washer's drum."""
    watts, flicker, pace = log_uniform(rng, 25, 280), log_uniform(rng, 0.015, 0.3), log_uniform(rng, 0.4, 5)
    while True:
        run = steady(log_uniform(rng, 15, 400), watts)
        yield run * wander(rng, len(run), flicker, pace) * wander(rng, len(run), flicker / 2, 25)
