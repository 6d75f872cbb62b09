"""Labelled clips in other tools' layouts."""

# As `ml.corpora` names them. They are here so that `ethai --help` need not import the writers.
LAYOUTS = ("nemo", "lhotse", "kaldi", "gigaspeech2", "parquet")
