"""The figures printed in Cerrato's thesis (2020) and in the FairNF workshop paper (2021)."""

Spread = tuple[float, float]  # A mean and its standard deviation.

# ADRG, 1 - rND and nDCG@500 for each of these data sets in turn.
TABLE_5_2_DATA = ("compas", "law-gender", "adult", "law-race", "wiki")
_TABLE_5_2 = {
    "ADV DR n.": ".03 .95 .69  .04 .93 1.0  .13 .93 .85  .01 .92 .89  .01 .93 .58",
    "ADV DR": ".02 .87 .48  .04 .92 .77  .01 .95 .68  .03 .90 .87  .00 .94 .51",
    "ADV FFDR n.": ".03 .95 .63  .04 .87 .88  .01 .98 .75  .06 .95 .95  .01 .93 .17",
    "ADV FFDR": ".03 .86 .56  .04 .96 .92  .01 .95 .71  .01 .86 .79  .00 .92 .04",
    "FFDR n.": ".07 .88 .66  .04 .92 .81  .01 .95 .77  .01 .94 1.0  .00 .94 .06",
    "FFDR": ".03 .96 .35  .07 .95 .89  .01 .96 .73  .06 .90 .98  .00 .90 .08",
    "DELTR n.": ".03 .95 .72  .03 .92 .98  .04 .90 .83  .02 .95 .81  .00 .95 .12",
    "DELTR": ".01 .90 .35  .02 .94 .99  .01 .95 .73  .03 .82 .89  .00 .89 .55",
    "Clas. n.": ".04 .86 .45  .04 .91 .97  .01 .98 .56  .03 .91 .72  .40 .93 .50",
    "Clas.": ".04 .90 .40  .04 .93 .95  .01 .91 .68  .20 .93 .68  .02 .91 .55",
    "Base.": ".02 .77 .30  .05 .97 .93  .01 .95 .71  .01 .90 .94  .00 .92 .22",
}
TABLE_5_2 = {
    model: {
        data: [float(figure) for figure in figures.split()]
        for data, figures in zip(TABLE_5_2_DATA, row.split("  "), strict=True)
    }
    for model, row in _TABLE_5_2.items()
}

# In both tables: 1 - rND, 1 - GPA and nDCG@500.
TABLE_5_3: dict[tuple[str, str], tuple[Spread, Spread, Spread]] = {
    ("ADV DR", "compas"): ((0.841, 0.073), (0.927, 0.034), (0.475, 0.085)),
    ("Corrections", "compas"): ((0.822, 0.065), (0.940, 0.036), (0.527, 0.067)),
    ("ADV DR", "bank"): ((0.813, 0.004), (0.919, 0.002), (0.671, 0.005)),
    ("Corrections", "bank"): ((0.813, 0.023), (0.926, 0.008), (0.653, 0.014)),
}
TABLE_5_5: dict[tuple[str, str], tuple[Spread, Spread, Spread]] = {
    ("FairNF", "compas"): ((0.838, 0.059), (0.934, 0.030), (0.474, 0.115)),
    ("FairNF", "adult"): ((0.922, 0.009), (0.929, 0.025), (0.460, 0.054)),
    ("FairNF", "bank"): ((0.859, 0.017), (0.892, 0.016), (0.519, 0.011)),
    ("ADV DR", "compas"): ((0.864, 0.061), (0.911, 0.047), (0.424, 0.033)),
    ("ADV DR", "adult"): ((0.884, 0.036), (0.975, 0.016), (0.647, 0.087)),
    ("ADV DR", "bank"): ((0.778, 0.106), (0.735, 0.036), (0.521, 0.086)),
    ("Clas.", "compas"): ((0.823, 0.057), (0.917, 0.032), (0.542, 0.055)),
    ("Clas.", "adult"): ((0.929, 0.007), (0.901, 0.021), (0.629, 0.008)),
    ("Clas.", "bank"): ((0.918, 0.051), (0.972, 0.026), (0.198, 0.176)),
    ("DELTR", "compas"): ((0.825, 0.072), (0.926, 0.007), (0.438, 0.202)),
    ("DELTR", "adult"): ((0.744, 0.087), (0.742, 0.048), (0.142, 0.119)),
    ("DELTR", "bank"): ((0.823, 0.057), (0.917, 0.032), (0.542, 0.055)),
}

# The mean of `priors_count`: original, then corrected.
TABLE_5_4 = {"African-American": (2.406, 2.212), "Caucasian": (1.579, 1.486), "difference": (0.828, 0.725)}

# On the original columns, then on FairNF's translation of them.
WORKSHOP_TABLE_2: dict[tuple[str, str], tuple[Spread, Spread]] = {
    ("logistic regression", "adrg"): ((0.095, 0.014), (0.046, 0.024)),
    ("random forest", "adrg"): ((0.084, 0.012), (0.052, 0.010)),
    ("MLP", "adrg"): ((0.091, 0.016), (0.067, 0.013)),
    ("logistic regression", "f1"): ((0.676, 0.013), (0.649, 0.048)),
    ("random forest", "f1"): ((0.667, 0.009), (0.657, 0.009)),
    ("MLP", "f1"): ((0.681, 0.009), (0.659, 0.016)),
    ("logistic regression", "auc"): ((0.595, 0.014), (0.546, 0.024)),
    ("random forest", "auc"): ((0.584, 0.012), (0.552, 0.010)),
    ("MLP", "auc"): ((0.591, 0.016), (0.567, 0.013)),
}
