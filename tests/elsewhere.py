"""What the tests run in other processes, which never made the model. Nothing is imported up front."""

import importlib
import sys


def reload_and_predict(path, images):
    importlib.import_module("tfsono")  # all that a user has to do
    import keras

    model = keras.saving.load_model(path)
    return model.predict(images), model.compiled


def serve(folder, requests):
    """Each `(signature, inputs)` through the session loader, which is what TF Serving uses."""
    import tensorflow as tf

    answers = []
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def
        for name, inputs in requests:
            feeds = {signatures[name].inputs[key].name: value for key, value in inputs.items()}
            answers.append(
                session.run({key: out.name for key, out in signatures[name].outputs.items()}, feeds)
            )
    assert "tfsono" not in sys.modules
    return answers
