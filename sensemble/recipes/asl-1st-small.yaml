description: asl-1st for two cores and any skeleton, with one narrow stage and one seed.

recipe: asl-small
members:
  model: {refit: true}
