import json

from edgematch.matchers.vector.training.choices import Wishes
from edgematch.matchers.vector.training.people import read_people
from edgematch.matchers.vector.training.search import train
from edgematch.models import ModelStore
from edgematch.reasons import Reason
from edgematch.samples import Sample
from edgematch.synthetic.vectors import Typist, training_table

TABLE = training_table(range(80), samples=5)


def test_a_trained_model_reaches_the_edge_and_a_new_one_locks_nobody_out(fleet, edgematch, tmp_path):
    edge, ada, ben = fleet.add_edge("door", start=False), Typist(1001), Typist(1002)
    edge.environment["EDGEMATCH_MODELS"] = str(tmp_path / "none")
    edge.start()

    def enrol(name, typist):
        fleet.operator.enrol(name, "vector", [Sample(typist.sample(n)) for n in range(3)])
        fleet.wait_for_sync()

    def reason(name, data):
        return edge.sensor.verify(name, Sample(data)).reason

    (tmp_path / "table.csv").write_bytes(TABLE)
    pipeline = ["--scaling=log", "--reduction=pca", "--dimensions=20", "--classifier=gaussian"]
    trainer = {"EDGEMATCH_MODELS": str(tmp_path / "trainer"), "EDGEMATCH_PROFILE": str(fleet.profile)}
    assert "published" in edgematch("model", "train", tmp_path / "table.csv", *pipeline, env=trainer).stdout
    enrol("ada", ada)
    assert reason("ada", ada.sample(3)) == Reason.MATCHED
    assert reason("ada", ben.sample(3)) == Reason.NO_MATCH
    assert reason("ada", b"1,2,3") == Reason.UNUSABLE_SAMPLE

    second = train(read_people(TABLE), Wishes("log", "lda", 16, "gaussian", False)).model
    fleet.operator.publish_model(ModelStore(tmp_path / "trainer").install("vector", second.to_bytes()))
    enrol("ben", ben)
    assert reason("ada", ada.sample(4)) == reason("ben", ben.sample(4)) == Reason.MATCHED
    listed = json.loads(edgematch("subject", "list", "--json", env=trainer).stdout)
    assert {person["id"]: person["enrol_again"] for person in listed} == {"ada": ["vector"], "ben": []}
