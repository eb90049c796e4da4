package catalog

import corev1 "k8s.io/api/core/v1"

// The figures in this file follow EC2 in us-east-1. They are approximate, and are not kept current.

// processor is what families of one generation and maker share.
type processor struct {
	// suffix follows the category in a family's name.
	suffix       string
	manufacturer string
	megahertz    int
	// largest is the most vCPUs, and metal those of the bare-metal size if there is one.
	largest, metal int
	// nvme is the local disk per vCPU, in GB.
	nvme float64
	// large holds the price of size large for the categories c, m and r; 0 where there is none.
	large [3]float64
}

var processors = []processor{
	{"5", "intel", 3100, 96, 96, 0, [3]float64{0.085, 0.096, 0.126}},
	{"5a", "amd", 2500, 96, 0, 0, [3]float64{0.077, 0.086, 0.113}},
	{"6i", "intel", 3500, 128, 128, 0, [3]float64{0.085, 0.096, 0.126}},
	{"6id", "intel", 3500, 128, 128, 59.375, [3]float64{0.1008, 0.11865, 0.1512}},
	{"6a", "amd", 3600, 192, 192, 0, [3]float64{0.0765, 0.0864, 0.1134}},
	{"6g", "aws", 2500, 64, 64, 0, [3]float64{0.068, 0.077, 0.1008}},
	{"6gd", "aws", 2500, 64, 64, 59.375, [3]float64{0.0768, 0.0904, 0.1152}},
	{"7i", "intel", 3200, 192, 0, 0, [3]float64{0.08925, 0.1008, 0.1323}},
	{"7i-flex", "intel", 3200, 64, 0, 0, [3]float64{0.08479, 0.09576, 0}},
	{"7a", "amd", 3700, 192, 0, 0, [3]float64{0.10264, 0.11592, 0.15215}},
	{"7g", "aws", 2600, 64, 64, 0, [3]float64{0.0725, 0.0816, 0.1071}},
	{"8g", "aws", 2800, 192, 0, 0, [3]float64{0.07976, 0.08976, 0.11782}},
}

var categories = [3]struct {
	name string
	// gib is the memory per vCPU.
	gib int
}{{"c", 2}, {"m", 4}, {"r", 8}}

var sizes = []struct {
	name       string
	cpus, pods int
}{
	{"large", 2, 29}, {"xlarge", 4, 58}, {"2xlarge", 8, 58}, {"4xlarge", 16, 234}, {"8xlarge", 32, 234},
	{"12xlarge", 48, 234}, {"16xlarge", 64, 737}, {"24xlarge", 96, 737}, {"32xlarge", 128, 737}, {"48xlarge", 192, 737},
}

// unsold lists sizes that the tables above would give and EC2 does not have.
var unsold = map[string]bool{"c5.8xlarge": true, "c5.16xlarge": true, "c7i.32xlarge": true, "m7i.32xlarge": true,
	"r7i.32xlarge": true, "c8g.32xlarge": true, "m8g.32xlarge": true, "r8g.32xlarge": true}

var burstable = []struct {
	family, manufacturer string
	megahertz            int
	perGiB               float64
}{{"t3", "intel", 2500, 0.0104}, {"t3a", "amd", 2200, 0.0094}, {"t4g", "aws", 2500, 0.0084}}

var burstableSizes = []struct {
	name            string
	cpus, gib, pods int
}{{"small", 2, 2, 11}, {"medium", 2, 4, 17}, {"large", 2, 8, 35}, {"xlarge", 4, 16, 58}, {"2xlarge", 8, 32, 58}}

// device is a GPU, or a Neuron chip if it has cores.
type device struct {
	name, manufacturer string
	resource           corev1.ResourceName
	mib, cores         int
}

var (
	t4          = &device{"t4", "nvidia", "nvidia.com/gpu", 16384, 0}
	a10g        = &device{"a10g", "nvidia", "nvidia.com/gpu", 22888, 0}
	l4          = &device{"l4", "nvidia", "nvidia.com/gpu", 22888, 0}
	a100        = &device{"a100", "nvidia", "nvidia.com/gpu", 40960, 0}
	h100        = &device{"h100", "nvidia", "nvidia.com/gpu", 81920, 0}
	v520        = &device{"radeon-pro-v520", "amd", "amd.com/gpu", 8192, 0}
	inferentia2 = &device{"inferentia2", "aws", "aws.amazon.com/neuron", 0, 2}
	trainium    = &device{"trainium", "aws", "aws.amazon.com/neuron", 0, 2}
)

// model is one instance type in brief.
type model struct {
	name, manufacturer               string
	megahertz, cpus, gib, pods, nvme int
	price                            float64
	device                           *device
	devices, efa                     int
}

var accelerated = []model{
	{"g4ad.xlarge", "amd", 3000, 4, 16, 8, 150, 0.37853, v520, 1, 0},
	{"g4dn.xlarge", "intel", 2500, 4, 16, 29, 125, 0.526, t4, 1, 0},
	{"g4dn.2xlarge", "intel", 2500, 8, 32, 29, 225, 0.752, t4, 1, 0},
	{"g4dn.4xlarge", "intel", 2500, 16, 64, 29, 225, 1.204, t4, 1, 0},
	{"g4dn.12xlarge", "intel", 2500, 48, 192, 234, 900, 3.912, t4, 4, 1},
	{"g4dn.metal", "intel", 2500, 96, 384, 737, 1800, 7.824, t4, 8, 1},
	{"g5.xlarge", "amd", 3300, 4, 16, 58, 250, 1.006, a10g, 1, 0},
	{"g5.2xlarge", "amd", 3300, 8, 32, 58, 450, 1.212, a10g, 1, 0},
	{"g5.4xlarge", "amd", 3300, 16, 64, 234, 600, 1.624, a10g, 1, 0},
	{"g5.12xlarge", "amd", 3300, 48, 192, 737, 3800, 5.672, a10g, 4, 1},
	{"g5.48xlarge", "amd", 3300, 192, 768, 345, 7600, 16.288, a10g, 8, 1},
	{"g6.xlarge", "amd", 3400, 4, 16, 58, 250, 0.8048, l4, 1, 0},
	{"g6.2xlarge", "amd", 3400, 8, 32, 58, 450, 0.9776, l4, 1, 0},
	{"g6.12xlarge", "amd", 3400, 48, 192, 234, 3760, 4.6016, l4, 4, 1},
	{"p4d.24xlarge", "intel", 3000, 96, 1152, 737, 8000, 21.9576, a100, 8, 4},
	{"p5.48xlarge", "amd", 3600, 192, 2048, 100, 30400, 55.04, h100, 8, 32},
	{"inf2.xlarge", "amd", 3600, 4, 16, 58, 0, 0.7582, inferentia2, 1, 0},
	{"inf2.8xlarge", "amd", 3600, 32, 128, 234, 0, 1.96786, inferentia2, 1, 0},
	{"inf2.24xlarge", "amd", 3600, 96, 384, 737, 0, 6.49063, inferentia2, 6, 0},
	{"trn1.2xlarge", "intel", 3500, 8, 32, 58, 474, 1.34375, trainium, 1, 0},
	{"trn1.32xlarge", "intel", 3500, 128, 512, 247, 7600, 21.5, trainium, 16, 8},
}
