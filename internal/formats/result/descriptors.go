package result

// OfDescriptors is for a share of the files and sockets that a program had open.
const OfDescriptors = "descriptors"
