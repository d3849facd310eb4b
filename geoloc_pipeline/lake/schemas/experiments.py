"""The tables of the schema `experiments`. They hold scores only, and no row about an account."""

import dataframely as dy

from geoloc_pipeline.lake.schemas.results import Metrics

STORE = "experiments"


class Designs(dy.Schema):
    """Each experiment that has been run, as it was then declared."""

    experiment = dy.String(primary_key=True, description="The experiment")
    about = dy.String(description="Its question")
    sweep = dy.String(nullable=True, description="The setting that it sweeps")
    folds = dy.Bool(description="Whether its datasets are folds of one corpus")
    split = dy.String(description="The split that is plotted")
    subset = dy.String(description="The subset that is plotted")
    metric = dy.String(description="The metric that is plotted")
    trials = dy.Int64(description="How many trials it has when it is complete")
    synthetic = dy.Bool(description="Whether any of its datasets is generated")


class _Arm(dy.Schema):
    experiment = dy.String(primary_key=True, description="The experiment")
    position = dy.Int32(primary_key=True, description="The place of this variant and swept value in it, from 0")
    variant = dy.String(description="The variant; the method's name where none is declared")
    swept = dy.String(nullable=True, description="The value of the swept setting")


class _Trial(_Arm):
    dataset = dy.String(primary_key=True, description="The dataset")
    repeat = dy.Int32(primary_key=True, description="The place of the seed among the experiment's, from 0")
    seed = dy.Int64(nullable=True, description="The seed; null where the experiment lists none")
    trial = dy.String(description="Hash of the data, code and settings. Trials that share it were run once")
    seconds = dy.Float64(description="Time spent on the tables that could not be reused")


class Results(_Trial, Metrics):
    """Every metric of every finished trial."""


class Summary(_Arm):
    """Every metric of every variant and swept value over folds and seeds, with a paired t-test against the first."""

    datasets = dy.String(primary_key=True, description="The dataset, or the folds that are averaged")
    split = dy.String(primary_key=True, description="dev or test")
    subset = dy.String(primary_key=True, description="Which items of the split are scored")
    metric = dy.String(primary_key=True, description="What is measured. Shares lie between 0 and 1")
    trials = dy.Int64(description="Distinct trials; seeds count once for a method that has no seed")
    mean = dy.Float64(description="Mean of their scores")
    sd = dy.Float64(nullable=True, description="Standard deviation of their scores")
    against = dy.String(nullable=True, description="The first variant, or in a sweep the variant's first value")
    pairs = dy.Int64(nullable=True, description="Pairs of trials with the same dataset and seed")
    difference = dy.Float64(nullable=True, description="Mean difference within those pairs")
    low = dy.Float64(nullable=True, description="Lower end of its 95% interval")
    high = dy.Float64(nullable=True, description="Upper end of its 95% interval")
    p = dy.Float64(nullable=True, min=0, max=1, description="Two-sided p-value, uncorrected; null for a single pair")
