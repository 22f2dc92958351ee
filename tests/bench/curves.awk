# Prints sparse growth curves as CSV. Variables: subjects, visits, points (times 0 .. points - 1)
# and seed. A curve is a mean plus six random cosines of decreasing amplitude, plus noise.
function draw_normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185307 * rand()) }
BEGIN {
    srand(seed)
    print "subject,time,value"
    for (i = 1; i <= subjects; i++) {
        for (j = 0; j < 6; j++)
            score[j] = 2 * draw_normal() / (1 + j)
        remaining = visits
        for (t = 0; t < points; t++) {
            if (rand() * (points - t) >= remaining)
                continue
            remaining--
            x = t / (points - 1)
            value = 10 + 5 * x + 0.4 * draw_normal()
            for (j = 0; j < 6; j++)
                value += (0.6 + 0.8 * x) * score[j] * cos(3.141592654 * j * x)
            printf "%d,%d,%.4f\n", i, t, value
        }
    }
}
