/* Holds a pendulum upright with an exported model. It needs no library but libm:
 *
 *   real_time controller.h && cc -std=c99 -O2 -I. control_loop.c -lm
 */
#include <stdio.h>
#include <stdlib.h>

#include "controller.h"

int main(void) {
  const float tick = 0.001f;
  float angle = 1.0f;
  float speed = 0.0f;
  for (int i = 0; i < 10000; ++i) {
    const float state[controller_FEATURES] = {angle, speed};
    float torque[controller_OUTPUTS];
    controller_predict(state, torque);
    speed += tick * (sinf(angle) + torque[0]);
    angle += tick * speed;
  }
  printf("After ten seconds the pendulum is %g radians from upright\n", angle);
  return fabsf(angle) < 0.1f ? EXIT_SUCCESS : EXIT_FAILURE;
}
