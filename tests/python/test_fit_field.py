import pickle

import numpy as np
import pytest

import sprintnn


def ramp():
    y, x = np.mgrid[:10, :14]
    return np.stack([15 * x, 20 * y, x * y], 2).astype(np.uint8)


def test_an_array_is_fitted_in_its_own_units(tmp_path, capsys):
    model = sprintnn.fit_field(ramp(), steps=200, device="cpu", report=tmp_path / "fit.html", verbose=True)
    assert "PSNR over all the values" in capsys.readouterr().err
    assert "The fit" in (tmp_path / "fit.html").read_text()
    drawn = sprintnn.render(pickle.loads(pickle.dumps(model)))
    assert np.abs(drawn - ramp()).max() < 2
    assert sprintnn.render(model, (7, 30)).shape == (30, 7, 3)
    centre = np.float32([[3.5 / 14, 8.5 / 10]])
    np.testing.assert_allclose(model.predict(centre)[0], drawn[8, 3], atol=1e-3)
    assert model.gradients(centre).shape == (1, 3, 2)


def test_a_file_and_any_layout_of_its_array_give_one_model(tmp_path):
    np.save(tmp_path / "ramp.npy", ramp().astype("f4"))
    sources = [tmp_path / "ramp.npy", np.asfortranarray(ramp().astype(">f8")), ramp().astype(int).tolist()]
    first, *others = (sprintnn.render(sprintnn.fit_field(data, steps=5, device="cpu")) for data in sources)
    assert all(np.array_equal(first, other) for other in others)


def test_a_trainer_goes_on_with_a_field():
    model = sprintnn.fit_field(ramp()[..., 0] > 90, steps=5, device="cpu")
    trainer = sprintnn.Trainer(model, learning_rate=0.01, device="cpu")
    points = np.random.default_rng(0).uniform(size=(500, 2)).astype("f4")
    losses = [trainer.step(points, points[:, 1]) for _ in range(100)]
    assert losses[-1] < losses[0] / 100
    assert np.abs(sprintnn.render(trainer.model())[:, 7] - (np.arange(10) + 0.5) / 10).max() < 0.1


def test_mistakes_name_pythons_parameters(tmp_path):
    for data in (np.array([["a", "b"]]), np.ma.masked_less(ramp(), 5), np.ones(4)):
        with pytest.raises(sprintnn.DataError):
            sprintnn.fit_field(data)
    with pytest.raises(sprintnn.OptionError, match=r"^learning_rate must be above 0"):
        sprintnn.fit_field(ramp(), learning_rate=0)
    with pytest.raises(sprintnn.FileError):
        sprintnn.fit_field(ramp(), report=tmp_path / "absent" / "fit.html")
    with pytest.raises(sprintnn.OptionError, match=r"^size must be"):
        sprintnn.render(sprintnn.fit_field(ramp(), steps=1), (4, 4, 4))
