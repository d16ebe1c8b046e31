"""One adversarial step on one core, beside the same step in batched PyTorch, and `generate` beside `replace`.

    python benchmarks/generator_step.py [--python PYTHON_WITH_TORCH]

Batch 64, 16 rollouts, hidden size 128, 64 tokens and length 24. Times are CPU seconds, the minimum of three.
"""

import argparse
import os
import subprocess
import time
from pathlib import Path

TOKEN_COUNT, HIDDEN_SIZE, LENGTH, BATCH_SIZE, ROLLOUT_COUNT = 64, 128, 24, 64, 16
END_TOKEN_BIASES = {"every sequence of 24 tokens": -30.0, "one token in twelve ends it": 1.75}


def measure_min_seconds(function) -> float:
    """Return the minimum CPU time of three calls of `function`, after a warm-up call."""
    times = []
    for _ in range(4):  # The first one compiles.
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times[1:])


def time_veu() -> None:
    import equinox as eqx
    import jax
    import numpy as np

    from veu.generator.networks import END
    from veu.generator.seqgan import SeqGan

    random = np.random.default_rng(0)
    for label, bias in END_TOKEN_BIASES.items():
        gan = SeqGan.from_sizes(TOKEN_COUNT, HIDDEN_SIZE, random)
        biases = gan.generator.token_bias.at[END].set(bias)
        gan.reset_generator(eqx.tree_at(lambda model: model.token_bias, gan.generator, biases))
        seconds = measure_min_seconds(
            lambda gan=gan: (gan.train_policy(LENGTH, random), jax.block_until_ready(gan))
        )
        print(f"veu, {label}: {seconds:.2f} s", flush=True)


def time_pytorch() -> None:
    """Time the same networks in PyTorch: batched, and in the usual way, where each rollout re-reads its prefix."""
    import torch
    from torch import nn

    torch.set_num_threads(1)
    embed, lstm, generator_output = (
        nn.Embedding(TOKEN_COUNT, 64),
        nn.LSTM(64, HIDDEN_SIZE, batch_first=True),
        nn.Linear(HIDDEN_SIZE, TOKEN_COUNT),
    )
    discriminator_embedding, filters = (
        nn.Embedding(TOKEN_COUNT, 24),
        [nn.Conv1d(24, 32, width) for width in (1, 2, 3, 5)],
    )
    highway, discriminator_output = nn.Linear(128, 256), nn.Linear(128, 1)
    adam = torch.optim.Adam(nn.ModuleList([embed, lstm, generator_output]).parameters())

    def predict_real(rows):
        text = discriminator_embedding(rows).transpose(1, 2)
        features = torch.cat([convolution(text).amax(2) for convolution in filters], 1).relu()
        transformed, gate = highway(features).chunk(2, 1)
        return discriminator_output(torch.lerp(features, transformed.relu(), gate.sigmoid())).sigmoid()[:, 0]

    def complete_sequences(prefix, copies):
        outputs, state = lstm(embed(prefix))
        rows, output = prefix.repeat(copies, 1), outputs[:, -1].repeat(copies, 1)
        state = tuple(tensor.repeat(1, copies, 1) for tensor in state)
        while rows.shape[1] <= LENGTH:
            tokens = torch.multinomial(generator_output(output).softmax(1), 1)
            rows = torch.cat([rows, tokens], 1)
            if rows.shape[1] <= LENGTH:
                outputs, state = lstm(embed(tokens), state)
                output = outputs[:, 0]
        return rows

    def train_policy(copies):
        with torch.no_grad():
            rows = complete_sequences(torch.zeros(BATCH_SIZE, 1, dtype=torch.long), 1)
            values = [
                torch.cat(
                    [
                        predict_real(complete_sequences(rows[:, :prefix_length], copies))
                        for _ in range(ROLLOUT_COUNT // copies)
                    ]
                )
                for prefix_length in range(2, LENGTH + 1)
            ]
            values = torch.stack(
                [tensor.view(ROLLOUT_COUNT, BATCH_SIZE).mean(0) for tensor in values] + [predict_real(rows)],
                1,
            )
        logits = generator_output(lstm(embed(rows[:, :-1]))[0]).transpose(1, 2)
        adam.zero_grad()
        (nn.functional.cross_entropy(logits, rows[:, 1:], reduction="none") * values).sum().backward()
        adam.advance_state()

    for label, copies in (("a roll-out at a time", 1), ("batched", ROLLOUT_COUNT)):
        print(
            f"PyTorch, {label}: {measure_min_seconds(lambda copies=copies: train_policy(copies)):.2f} s",
            flush=True,
        )


def time_masking() -> None:
    import polars as pl
    from customers import generate_customers

    import veu
    from veu.actions.generate.modelfile import GeneratorModel

    root, key = Path(__file__).parents[1], veu.Key.generate()
    korean = pl.read_csv(root / "examples/deliveries.csv").sample(200_000, with_replacement=True, seed=0)
    brazilian = generate_customers(200_000)
    for label, kind, values in (
        ("Korean names", "full_name", korean["recipient"]),
        ("Korean addresses", "street_address", korean["address"]),
        ("Portuguese names", "full_name", brazilian["name"]),
        ("Portuguese addresses", "street_address", brazilian["address"]),
    ):
        path = root / "tests/generator/v1" / ("names.model" if kind == "full_name" else "addresses.model")
        frame, times = pl.DataFrame({"value": values}), []
        learned = {
            "action": "generate",
            "model": str(path),
            "fingerprint": GeneratorModel.load(path).fingerprint,
        }
        for rule in ({"action": "replace"}, learned):
            columns = {"value": {"kind": kind, **rule}}
            plan = veu.Plan.from_dict({"version": 1, "tables": {"t": {"columns": columns}}})
            times.append(measure_min_seconds(lambda frame=frame, plan=plan: veu.mask(frame, plan, key)))
        print(f"200,000 {label}: replace {times[0]:.2f} s, generate {times[1]:.2f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--python", help="By default, PyTorch is installed in an environment of its own.")
    parser.add_argument("--only", choices=["veu", "pytorch", "masking"])
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    if arguments.only:
        {"veu": time_veu, "pytorch": time_pytorch, "masking": time_masking}[arguments.only]()
    else:
        from measure import prepare_peer_python

        time_veu()
        python = arguments.python or prepare_peer_python("torch", "torch==2.13.0", "numpy")
        subprocess.run([python, __file__, "--only", "pytorch"], check=True)
        time_masking()
