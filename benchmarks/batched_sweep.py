"""Would a sweep gain from training its members in one batched graph?

    python benchmarks/batched_sweep.py

Times the adversarial ranker's arithmetic on Adult-sized input, in XLA, with a leading axis for the members.
"""

import time

import numpy as np
import tensorflow as tf

from tf_fair.layers import GradientReversal
from tf_fair.losses._lists import differences
from tf_fair.models._heads import _logistic_loss

ROWS, FEATURES, STEPS = 512, 110, 100
SHAPES = [(FEATURES, 32), (32, 16), (16, 1), (16, 16), (16, 2)]


def microseconds_per_member_and_step(members):
    """One member has no leading axis, as in `fit`."""
    random, axis = np.random.default_rng(0), [members] if members > 1 else []
    kernels = [tf.Variable(random.normal(0, 0.1, [*axis, *shape]).astype(np.float32)) for shape in SHAPES]
    moments = [[tf.Variable(tf.zeros_like(kernel)) for _ in range(2)] for kernel in kernels]
    reverse, features = GradientReversal(), tf.random.normal([STEPS, ROWS, FEATURES])
    gains, groups = tf.round(tf.random.uniform([ROWS // 16, 16])), tf.one_hot(np.arange(ROWS) % 2, 2)

    @tf.function(jit_compile=True)
    def train(batches):
        for step in tf.range(STEPS):
            with tf.GradientTape() as tape:
                first = tf.tanh(tf.einsum("rf,mfh->mrh" if axis else "rf,fh->rh", batches[step], kernels[0]))
                hidden, lead = tf.tanh(first @ kernels[1]), differences(gains)
                margins = tf.sign(lead) * differences(tf.reshape(hidden @ kernels[2], [*axis, -1, 16]))
                guess = tf.tanh(reverse(hidden) @ kernels[3]) @ kernels[4]
                loss = tf.reduce_mean(tf.abs(lead) * _logistic_loss(margins))
                loss -= tf.reduce_mean(groups * tf.nn.log_softmax(guess))
            for kernel, (mean, square), slope in zip(
                kernels, moments, tape.gradient(loss, kernels), strict=True
            ):
                mean.assign(0.9 * mean + 0.1 * slope)
                square.assign(0.999 * square + 0.001 * slope**2)
                kernel.assign_sub(0.001 * mean / (tf.sqrt(square) + 1e-7))

    seconds = []
    for _ in range(6):
        start = time.perf_counter()
        train(features)
        kernels[0].numpy()
        seconds.append(time.perf_counter() - start)
    return 1e6 * np.median(seconds[1:]) / STEPS / members


if __name__ == "__main__":
    for count in (1, 8, 32):
        print(f"{count} members: {microseconds_per_member_and_step(count):.0f} µs per member and step")
