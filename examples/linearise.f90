! Reads a controller's gains from the Jacobian of an exported model, and checks that the loop is stable:
!
!   real_time controller.c && gfortran linearise.f90 controller.c
program linearise
  use, intrinsic :: iso_c_binding, only: c_float
  implicit none

  interface
    ! C's [output][feature] is Fortran's (feature, output).
    subroutine controller_jacobian(features, outputs, jacobian) bind(c)
      import :: c_float
      real(c_float), intent(in) :: features(2)
      real(c_float), intent(out) :: outputs(1), jacobian(2, 1)
    end subroutine
  end interface

  real(c_float) :: torque(1), gains(2, 1)

  call controller_jacobian([0.0_c_float, 0.0_c_float], torque, gains)
  print '(a, f0.2, a, f0.2)', 'Upright, the gain on the angle is ', gains(1, 1), ' and on the speed ', gains(2, 1)

  ! There the acceleration is (1 + gains(1, 1)) * angle + gains(2, 1) * speed.
  if (.not. (1 + gains(1, 1) < 0 .and. gains(2, 1) < 0)) error stop 'The loop is not stable'
end program
