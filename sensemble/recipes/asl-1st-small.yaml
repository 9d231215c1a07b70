description: A small version of asl-1st for two cores and any skeleton. It trains two seeds.

recipe: asl-small
members:
  model: {seeds: 2, refit: true}
