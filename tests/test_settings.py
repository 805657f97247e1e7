import pytest

from unsweep import InputError
from unsweep.settings import Settings


def test_text_and_sequences_give_the_same_settings():
    typed = Settings(searches=" Pulse,FFT", zap_mhz="1210:1200,1300", dm_max=300)
    assert typed == Settings(searches=["fft", "pulse"], zap_mhz=[(1200, 1210), 1300], dm_max=300.0)


def test_a_config_file_is_overruled_and_its_paths_are_its_own(tmp_path):
    config = tmp_path / "survey.toml"
    config.write_text('\ufeffDM-max = 300\r\nfolds = 7\r\nzap_list = "a.birds"\r\n')
    settings = Settings.load(config, folds=9)
    assert (settings.dm_max, settings.folds) == (300, 9)
    assert settings.zap_list == str(tmp_path / "a.birds")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dm_maximum = 3", "no setting called 'dm_maximum'"),
        ("dm_max = 1,5", "is not TOML"),
        ('dm_max = "15"', "--dm-max cannot be '15'"),
    ],
)
def test_a_bad_config_file_is_named(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=f"bad.toml: .*{cause}"):
        Settings.load(tmp_path / "bad.toml")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"accel_max": 100, "searches": "ffa,pulse"}, "--accel-max needs the fft search"),
        ({"width_max": 0.5, "searches": "fft"}, "--width-max needs the pulse search"),
        ({"folds": 5, "searches": "pulse"}, "--folds needs"),
        ({"searches": "fourier"}, "--searches takes"),
        ({"dm_min": 2000}, "--dm-min must"),
        ({"dm_max": float("nan")}, "--dm-max cannot be nan"),
        ({"dm_max": "300"}, "--dm-max cannot be '300'"),
        ({"folds": 2.5}, "--folds cannot be"),
        ({"clean": "no"}, "--clean cannot be"),
        ({"zap_mhz": "1200-1210"}, "--zap-mhz cannot be"),
        ({"threads": 0}, "--threads must"),
    ],
)
def test_wrong_or_idle_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        Settings(**options)
