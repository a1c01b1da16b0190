from ._lamda import LAMDAClustering as LAMDAClustering
