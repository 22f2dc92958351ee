# Prints a trial as CSV: subject, arm, time and value. Variables: subjects (in all), arms, times
# (0 .. times - 1), dropout, jitter and seed. A curve is a random intercept and slope, an AR(1)
# process and noise. With x = t / (times - 1), arm a adds a (3 x + sin(pi x)), so its change over
# the trial differs from the control's by 3 a.
# After each visit a subject leaves with a hazard that depends on the value just seen (missing at
# random), so that about the share `dropout` is gone by the end. Visits between the first and the
# last are up to `jitter` early or late.
function draw_normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185307 * rand()) }
BEGIN {
    srand(seed)
    print "subject,arm,time,value"
    hazard = 1 - (1 - dropout) ^ (1 / (times - 1))
    rho = exp(-3 / (times - 1))
    for (i = 0; i < subjects; i++) {
        arm = i % arms
        intercept = 2 * draw_normal()
        slope = 0.3 * intercept + 2 * draw_normal()
        serial = draw_normal()
        for (t = 0; t < times; t++) {
            time = t + (t && t < times - 1) * jitter * (2 * rand() - 1)
            x = time / (times - 1)
            serial = rho * serial + sqrt(1 - rho * rho) * draw_normal()
            deviation = intercept + slope * x + serial + 0.7 * draw_normal()
            effect = arm * (3 * x + sin(3.141592654 * x))
            printf "%d,arm%d,%.4g,%.4f\n", i + 1, arm, time, 20 + 4 * x * x + effect + deviation
            if (rand() < hazard * (deviation + effect > 1 ? 1.7 : 0.3))
                break
        }
    }
}
