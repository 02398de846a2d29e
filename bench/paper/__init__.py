"""The experiments of "Topological Voting Method for Image Segmentation", on our ensembles."""
