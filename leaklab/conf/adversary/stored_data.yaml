stored_data:
  _target_: leaklab.attacks.membership.files.stored_data.attack.StoredData
