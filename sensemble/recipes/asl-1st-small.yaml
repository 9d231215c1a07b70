description: asl-1st for two cores and any skeleton, with one narrow stage and two seeds.

recipe: asl-small
members:
  model: {seeds: 2, refit: true}
