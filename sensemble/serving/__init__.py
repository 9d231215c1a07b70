"""Running a blend on raw clips, with no workspace. An export carries this package along."""
