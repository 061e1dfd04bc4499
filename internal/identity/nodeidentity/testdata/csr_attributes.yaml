custom_attributes:
  challengePassword: s3cret_word
  1.3.6.1.4.1.34380.1.2.9: 42
extension_requests:
  pp_role: web
  pp_uuid: ED803750-E3C7-44F5-BB08-41A04433FE2E
  pp_zone: zürich
  pp_cost_center: 0755
  pp_auth_role: true
  1.3.6.1.4.1.34380.1.2.1: private
