"""`python -m tests.detection.distributed_worker single|mirrored|workers`: two epochs' losses, as JSON."""

import json
import sys

import tensorflow as tf


def main(kind):
    if kind == "mirrored":
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = {
        "single": tf.distribute.get_strategy,
        "mirrored": lambda: tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]),
        "workers": tf.distribute.MultiWorkerMirroredStrategy,
    }[kind]()
    import numpy as np

    import tfsono
    from tests.zoo_cases import CASES, box_targets, head_frames

    with strategy.scope():
        model = tfsono.zoo.build("faster_rcnn", precision="float32", **CASES["faster_rcnn"].settings)
        rng = np.random.default_rng(0)
        for weight in model.trainable_weights:
            if len(weight.shape) > 1:
                weight.assign(
                    rng.normal(0, np.prod(weight.shape[:-1]) ** -0.5, weight.shape).astype("float32")
                )
        model.freeze_for_tuning()
        model.compile_for_tuning()
    # Batches of three and one: the replicas get unequal shares, and then one gets none.
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    data = (
        tf.data.Dataset.from_tensor_slices((head_frames(), box_targets(model))).batch(3).with_options(options)
    )
    history = model.fit(data, epochs=2, validation_data=data, verbose=0).history
    print(json.dumps(history["loss"] + history["val_loss"]))


if __name__ == "__main__":
    main(sys.argv[1])
