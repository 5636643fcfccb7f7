import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from manydags.sklearn import Classifier, Imputer, Regressor


@parametrize_with_checks([Classifier(), Regressor(), Imputer()])
def test_conventions(estimator, check):
    check(estimator)


def test_a_pipeline_on_a_frame_with_gaps(mixed):
    mixed.loc[1000:1020, "age"] = np.nan
    scores = cross_val_score(
        make_pipeline(Imputer(), Classifier()), mixed.drop(columns="ill"), mixed.ill, cv=3, scoring="roc_auc"
    )
    assert scores.mean() > 0.78
