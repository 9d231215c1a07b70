description: >-
  First place in Google Isolated Sign Language Recognition (2023): four seeds of one model, trained
  on all the data. It needs a GPU.

recipe: asl-base
members:
  model: {seeds: 4, refit: true}
